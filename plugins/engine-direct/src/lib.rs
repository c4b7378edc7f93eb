//! The engine `direct`: for a URL that already points at media, one small request stands in for an extraction.

mod fetch;
mod sniff;

use fetch::{Fetcher, Start};
use meshdog_core::config::{Secret, Span};
use meshdog_core::video::{Delivery, Job, Media, Outcome, Player, Route, Track, TrackKind, Tracks};
use meshdog_core::{Engine, Registry, Result, async_trait, tracing};
use meshdog_engine_common::{
    AddressRule, PrivateAddress, expiry_of, file_name, is_bound_elsewhere, uncached, unity_refusal,
};
use serde::{Deserialize, Serialize};
use sniff::{Kind, Stream};
use std::time::Duration;

/// The name by which a gateway asks again for a stream that this engine found.
const FORMAT: &str = "meshdog-direct";

/// Adds the engine `direct`.
pub fn register(registry: &mut Registry) {
    registry.engine("direct", "Answers URLs that already point at media", |options, context| {
        Direct::new(options, context.policy().into())
    });
}

/// `[plugins.direct]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// How long a site has to answer before the URL is left to the next engine.
    pub timeout: Span,
    /// An HTTP or SOCKS proxy.
    pub proxy: Option<Secret>,
}

impl Default for Options {
    fn default() -> Self {
        Self { timeout: Span::secs(4), proxy: None }
    }
}

/// The engine.
pub struct Direct {
    options: Options,
    fetcher: Fetcher,
}

impl Direct {
    /// An engine that reaches only what `rule` allows.
    pub fn new(options: Options, rule: AddressRule) -> Result<Self> {
        Ok(Self { fetcher: Fetcher::new(options.proxy.clone(), rule)?, options })
    }

    fn examine(&self, job: &Job, kind: Kind, start: Start) -> Outcome {
        if !start.status.is_success() {
            return pass(format!("The site answered {}.", start.status));
        }
        if start.has_skipped_cookie {
            return pass("The site sets a cookie and redirects, which takes the engine ytdlp.");
        }
        let Some(stream) = kind.identify(&start.bytes, &start.content_type) else {
            return pass("The URL is named like a media file, but holds something else.");
        };
        if let Some(outcome) = unsuitable(job, &stream) {
            return outcome;
        }
        let expiry = expiry_of(&start.url);
        // The URL that was asked for is always an answer to itself. One that it leads to may belong to a session.
        let has_unread_signature = expiry.is_none() && start.url.query().is_some();
        let lasts = start.url == job.url || (stream.is_finished && !has_unread_signature);
        let media = Media {
            expires_at: if start.may_store && lasts { expiry } else { Some(uncached(expiry)) },
            url: start.url.into(),
            container: Some(stream.container.into()),
            protocol: Some(stream.protocol.into()),
            bytes_estimate: start.whole_size.filter(|_| stream.protocol == "http"),
            height: stream.heights.iter().copied().max(),
            ..Media::default()
        };
        let needs_relay = job.formats == [FORMAT] || is_bound_elsewhere(&media.url, job, self.uses_proxy());
        if needs_relay && stream.protocol != "dash" { self.relay(&stream, media) } else { media.into() }
    }

    fn relay(&self, stream: &Stream, media: Media) -> Outcome {
        let main = Track {
            format_id: FORMAT.into(),
            url: media.url.clone(),
            kind: if stream.protocol == "hls" { TrackKind::Hls } else { TrackKind::File },
            headers: vec![("User-Agent".into(), fetch::BROWSER.into())],
            ..Track::default()
        };
        Outcome::Tracks(Box::new(Tracks {
            main,
            sound: None,
            video_id: format!("{FORMAT}:{}", file_name(&media.url)),
            is_live: !stream.is_finished,
            route: Route { proxy: self.options.proxy.clone(), source_address: None },
            cookies: Vec::new(),
            media: Media { url: String::new(), ..media.clone() },
            otherwise: media.into(),
        }))
    }
}

#[async_trait]
impl Engine for Direct {
    async fn resolve(&self, job: &Job) -> Outcome {
        let is_for_another = job.dump_json.is_some() || job.formats.iter().any(|format| format != FORMAT);
        let Some(kind) = Kind::of(&job.url).filter(|_| !is_for_another) else { return Outcome::Pass(None) };
        if job.is_proxied && !self.uses_proxy() {
            return pass("Another engine has a proxy, and the engine direct does not go round it.");
        }
        let reading = self.fetcher.start_of(job.url.clone(), kind.bytes_needed());
        match tokio::time::timeout(self.options.timeout.0, reading).await {
            Ok(Ok(start)) => self.examine(job, kind, start),
            Ok(Err(error)) if error.chain().any(|cause| cause.is::<PrivateAddress>()) => PrivateAddress.into(),
            Ok(Err(error)) => {
                let host = job.url.host_str().unwrap_or_default();
                tracing::debug!("direct could not read from {host}: {}", error.root_cause());
                pass("The site could not be reached, or its answer could not be read.")
            }
            Err(_) => pass("The site did not answer in time."),
        }
    }

    /// A slow site may turn out to need the next engine, which would then wait for it again.
    fn head_start(&self) -> Option<Duration> {
        Some(Duration::from_millis(500))
    }

    fn uses_proxy(&self) -> bool {
        self.options.proxy.is_some()
    }
}

/// The outcome for a stream that cannot be given to the player as it is.
fn unsuitable(job: &Job, stream: &Stream) -> Option<Outcome> {
    let Stream { protocol, heights, .. } = stream;
    if !job.protocols.iter().any(|accepted| accepted == protocol) {
        return Some(match job.player {
            Player::Unity if *protocol != "http" => unity_refusal(),
            _ => pass(format!("The stream is {protocol}, which the player does not accept.")),
        });
    }
    let is_last_resort = job.is_patient && job.delivery == Delivery::Direct;
    if (stream.has_separate_sound || *protocol == "dash") && !is_last_resort {
        return Some(pass("The stream's picture and sound need joining, which takes the engine ytdlp."));
    }
    let tallest = heights.iter().copied().max();
    let is_too_tall = tallest.zip(job.max_height).is_some_and(|(height, cap)| height > cap);
    let has_a_wish = job.max_height.is_some() || job.selector.is_some();
    let has_a_choice = heights.iter().any(|&height| Some(height) != tallest);
    (is_too_tall || (has_a_wish && has_a_choice))
        .then(|| pass("The playlist needs a height chosen, which takes the engine ytdlp."))
}

fn pass(why: impl Into<String>) -> Outcome {
    Outcome::Pass(Some(why.into()))
}
