//! What a node resolves URLs with.

use crate::protocol::action;
use crate::{Message, Outbox};
use async_trait::async_trait;
use jiff::Timestamp;
use url::Url;

/// Turns a page URL into a playable one. A node offers each job to its engines in the order of its config.
///
/// Building an engine starts nothing, since `meshdog check` builds it too.
#[async_trait]
pub trait Engine: Send + Sync + 'static {
    /// Resolves `job`. The future is dropped when nobody wants the answer any more, and that must stop the work.
    async fn resolve(&self, job: &Job) -> Outcome;

    /// How many jobs it takes at once. The node queues the rest, fairly between clients.
    fn concurrency(&self) -> usize {
        64
    }

    /// Begins to warm up, in the background. It is called once, on the runtime, before the first job.
    fn start(&self) {}

    /// Adds what it knows of itself, such as a version, to a welcome.
    fn describe(&self, _welcome: &mut Message) {}

    /// Ends whatever `start` began.
    async fn stop(&self) {}
}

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
    /// The whole request, for fields that are not listed here.
    pub request: Message,
    /// Where [`log`](Self::log) sends its lines.
    pub outbox: Option<Outbox>,
}

impl Job {
    /// A job with the defaults of `player`.
    pub fn new(url: Url, player: Player) -> Self {
        let (protocols, codecs, max_audio_channels) = match player {
            Player::Avpro => ("http hls dash", "h264 h265 vp9 av1 aac opus mp3 ac3 eac3", 8),
            Player::Unity => ("http", "h264 aac", 2),
        };
        let list = |names: &str| names.split(' ').map(String::from).collect();
        Self {
            request: Message::new(action::RESOLVE).with_str("url", url.as_str()),
            url,
            player,
            max_height: None,
            selector: None,
            protocols: list(protocols),
            codecs: list(codecs),
            max_audio_channels,
            outbox: None,
        }
    }

    /// Tells the watchdog how the job is going, as a `resolve_log`. `level` is `info` or `warning`.
    pub fn log(&self, level: &str, text: &str) {
        if let Some(outbox) = &self.outbox {
            let mut line = Message::new(action::RESOLVE_LOG);
            line.copy_from(&self.request, "id");
            outbox.send(line.with_str("level", level).with_str("message", text));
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

/// What an engine made of a job.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// It found a stream.
    Resolved(Box<Media>),
    /// The final answer is no.
    Refused {
        /// Usually one of [`reason`](crate::protocol::reason).
        reason: &'static str,
        /// Why, for the user. It crosses the network, so it holds no secret or local path.
        message: String,
    },
    /// The job is for the next engine. If none takes it, the caller is given the last explanation.
    Pass(Option<String>),
}

/// A playable stream. Only `url` is needed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Media {
    /// What the player opens.
    pub url: String,
    /// The name of the engine's configuration that worked.
    pub config: Option<String>,
    /// Such as `mp4`.
    pub container: Option<String>,
    /// Such as `h264`.
    pub video_codec: Option<String>,
    /// Such as `aac`.
    pub audio_codec: Option<String>,
    /// `http`, `hls` or `dash`.
    pub protocol: Option<String>,
    /// How many audio channels it has.
    pub audio_channels: Option<u32>,
    /// Its size.
    pub bytes_estimate: Option<u64>,
    /// When the URL stops working. Caches keep it until 30 s before then.
    pub expires_at: Option<Timestamp>,
    /// The height of its picture.
    pub height: Option<u32>,
    /// Fields of the engine's own, added to the answer.
    pub extra: Message,
}

impl From<Media> for Outcome {
    fn from(media: Media) -> Self {
        Self::Resolved(Box::new(media))
    }
}

impl Media {
    /// The `resolved` message for this stream, still without an `id`.
    pub(crate) fn into_message(self, engine: &str) -> Message {
        let mut message = Message::new(action::RESOLVED)
            .with_str("url", &self.url)
            .with_str("engine", engine)
            .with("config", self.config)
            .with("container", self.container)
            .with("video_codec", self.video_codec)
            .with("audio_codec", self.audio_codec)
            .with("protocol", self.protocol)
            .with("audio_channels", self.audio_channels)
            .with("bytes_estimate", self.bytes_estimate)
            .with("expires_at", self.expires_at.map(|time| format!("{time:.0}")))
            .with("resolved_height", self.height);
        message.fill_from(&self.extra);
        let mut without_nulls = Message::default();
        message.fields().for_each(|(name, _)| without_nulls.copy_from(&message, &name));
        without_nulls
    }
}
