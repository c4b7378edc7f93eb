//! What an engine is asked.

use super::fields::{URL, resolve};
use crate::extension::Outbox;
use crate::fields::{ID, log};
use crate::message::{BadField, Message};
use crate::protocol::action;
use crate::request::{Progress, Request};
use tokio::time::Instant;
use url::Url;

/// A checked request, with the player's defaults filled in.
#[derive(Clone, Debug)]
pub struct Job {
    /// The page or stream: always http or https.
    pub url: Url,
    /// Who will play it.
    pub player: Player,
    /// The tallest picture that is wanted.
    pub max_height: Option<u32>,
    /// A yt-dlp format selector.
    pub selector: Option<String>,
    /// Which of `http`, `hls` and `dash` the player reads.
    pub protocols: Vec<String>,
    /// The video and audio codecs that the player reads, such as `h264` and `aac`.
    pub codecs: Vec<String>,
    /// The most audio channels that the player reads.
    pub max_audio_channels: u32,
    /// Whether a gateway will serve [`Tracks`](super::Tracks).
    pub delivery: Delivery,
    /// The [formats](super::Track::format_id) that a gateway chose before and needs again; otherwise empty.
    pub formats: Vec<String>,
    /// The arguments of a caller on this machine that wants yt-dlp's JSON, in the answer's field `json`.
    pub dump_json: Option<Vec<String>>,
    /// When the caller stops waiting.
    pub deadline: Instant,
    /// Whether the caller has no yt-dlp of its own to fall back on, so that waiting is better than a refusal.
    pub is_patient: bool,
    /// Whether an answer that the engine remembers will do.
    pub may_reuse: bool,
    /// Whether any of the node's engines uses a proxy. The others must not go round it.
    pub is_proxied: bool,
    /// The whole request, for fields that are not listed here.
    pub request: Message,
    /// Where [`log`](Self::log) sends its lines.
    pub outbox: Option<Outbox>,
    /// Tells the job's callers how it is going.
    pub progress: Progress,
}

impl Job {
    /// A patient job with the defaults of `player`.
    pub fn new(url: Url, player: Player) -> Self {
        Self::with_defaults(Message::new(action::RESOLVE).and(URL, url.as_str()), url, player)
    }

    fn with_defaults(request: Message, url: Url, player: Player) -> Self {
        let (protocols, codecs, max_audio_channels) = match player {
            Player::Avpro => ("http hls dash", "h264 h265 vp9 av1 aac opus mp3 ac3 eac3", 8),
            Player::Unity => ("http", "h264 aac", 2),
        };
        let list = |names: &str| names.split(' ').map(String::from).collect();
        Self {
            request,
            url,
            player,
            max_height: None,
            selector: None,
            protocols: list(protocols),
            codecs: list(codecs),
            max_audio_channels,
            delivery: Delivery::Direct,
            formats: Vec::new(),
            dump_json: None,
            deadline: Instant::now() + Request::LONGEST_WAIT,
            is_patient: true,
            may_reuse: true,
            is_proxied: false,
            outbox: None,
            progress: Progress::default(),
        }
    }

    /// Reads and checks a `resolve`. A zero or an empty value limits nothing, so it counts as absent.
    pub(super) fn read(request: &Message) -> Result<Self, BadField> {
        let url = URL.parse(request)?.ok_or(URL.invalid())?;
        let defaults =
            Self::with_defaults(request.clone(), url, resolve::PLAYER.parse(request)?.unwrap_or(Player::Avpro));
        let is_positive = |&count: &u32| count > 0;
        let has_items = |list: &Vec<String>| !list.is_empty();
        let channels = resolve::MAX_AUDIO_CHANNELS.read(request)?.filter(is_positive);
        // The gateway is chosen later, and a wrong value must not be taken for leave to use it.
        resolve::DIRECT_ONLY.read(request)?;
        Ok(Self {
            max_height: resolve::MAX_HEIGHT.read(request)?.filter(is_positive),
            selector: resolve::SELECTOR.parse::<String>(request)?.filter(|selector| !selector.trim().is_empty()),
            protocols: resolve::ACCEPT_PROTOCOLS.read(request)?.filter(has_items).unwrap_or(defaults.protocols),
            codecs: resolve::ACCEPT_CODECS.read(request)?.filter(has_items).unwrap_or(defaults.codecs),
            max_audio_channels: channels.unwrap_or(defaults.max_audio_channels),
            dump_json: resolve::YTDLP_ARGS.read(request)?,
            deadline: Instant::now() + Request::wait_of(request),
            is_patient: resolve::PATIENT.read(request)? == Some(true),
            may_reuse: resolve::NO_CACHE.read(request)? != Some(true),
            ..defaults
        })
    }

    /// Tells the watchdog how the job is going, as a `resolve_log`. `level` is `info`, or `warning`
    /// for what deserves the user's console.
    pub fn log(&self, level: &str, text: &str) {
        if let Some(outbox) = &self.outbox {
            let mut line = Message::new(action::RESOLVE_LOG);
            line.copy_from(&self.request, ID.name);
            outbox.send(line.and(log::LEVEL, level).and(log::MESSAGE, text));
        }
    }
}

/// The video players that a request can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Player {
    /// AVPro Video, which reads streams as well as files.
    Avpro,
    /// Unity's own player, which reads plain files only.
    Unity,
}

/// How the media will reach the player.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// From the site alone.
    Direct,
    /// Through a gateway on the player's own machine, where that is needed.
    LocalGateway,
    /// Through a gateway on another machine, which must also relay a URL that is bound to the node's address.
    RemoteGateway,
}
