//! Tries each config on a job, and turns what the workers say into an outcome.

use crate::options::Options;
use crate::pool::host::Host;
use crate::pool::{Failure, Pool};
use crate::reply::{self, Question, Stream, Verdict};
use jiff::{SignedDuration, Timestamp};
use meshdog_core::protocol::reason;
use meshdog_core::video::{Job, Media, Outcome, Player};
use meshdog_core::{Engine, Message, Result, async_trait};
use meshdog_engine_common::{AddressRule, PrivateAddress, expiry_of, unity_refusal};
use std::path::Path;
use url::Url;

/// Caches stop 30 s sooner, so a crowd that arrives together still shares one extraction.
const LIVE_LIFE: SignedDuration = SignedDuration::from_secs(60);

/// The engine.
pub struct Ytdlp {
    pool: Pool,
    rule: AddressRule,
}

impl Ytdlp {
    /// An engine that keeps its files in `data_dir`, and reaches only what `rule` allows.
    pub fn new(options: Options, data_dir: &Path, rule: AddressRule) -> Result<Self> {
        Self::with_host(options, data_dir, rule, Host::default())
    }

    /// Like [`new`](Self::new), for an engine that is part of `host`.
    pub fn with_host(options: Options, data_dir: &Path, rule: AddressRule, host: Host) -> Result<Self> {
        Ok(Self { pool: Pool::new(options, data_dir, rule.is_enforced(), host)?, rule })
    }

    async fn answer(&self, stream: Stream, config: &str) -> Outcome {
        let url = Url::parse(&stream.url).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
        let Some(url) = url else { return failure("yt-dlp gave no http or https URL.".into()) };
        if !self.rule.allows_destination(&url).await {
            return PrivateAddress.into();
        }
        let live_until = stream.is_live.then(|| Timestamp::now() + LIVE_LIFE);
        Outcome::from(Media {
            url: stream.url,
            config: Some(config.into()),
            container: stream.container,
            video_codec: stream.video_codec,
            audio_codec: stream.audio_codec,
            protocol: stream.protocol,
            audio_channels: stream.audio_channels,
            bytes_estimate: stream.bytes_estimate,
            expires_at: expiry_of(&url).into_iter().chain(live_until).min(),
            height: stream.height,
            ..Media::default()
        })
    }

    async fn judge(&self, job: &Job, verdict: Verdict, config: &str) -> Outcome {
        match verdict {
            Verdict::Resolved(stream) => self.answer(stream, config).await,
            Verdict::Unsupported => Outcome::Pass(Some("yt-dlp found no video there.".into())),
            Verdict::AddressRefused => PrivateAddress.into(),
            Verdict::OnlySegmented if job.player == Player::Unity => unity_refusal(),
            Verdict::OnlySegmented => {
                failure("The video exists only over a protocol that the player does not accept.".into())
            }
            Verdict::HeadersRequired(names) => Outcome::Refused {
                reason: reason::HEADERS_REQUIRED,
                message: format!("The site serves this stream only with headers that a player cannot send ({names})."),
            },
            Verdict::Failed(message) => failure(message),
        }
    }
}

#[async_trait]
impl Engine for Ytdlp {
    async fn resolve(&self, job: &Job) -> Outcome {
        if !self.rule.allows_host(&job.url) {
            return PrivateAddress.into();
        }
        let configs = self.pool.configs();
        let request = reply::request(job);
        let mut best = Outcome::Pass(None);
        for (index, config) in configs.iter().enumerate() {
            let outcome = match self.pool.run(job, index, &request, |it: Question| it.answer(&self.rule)).await {
                Ok(verdict) => self.judge(job, verdict, &config.name).await,
                Err(failure @ (Failure::Busy(_) | Failure::Missing)) => return failure.into(),
                Err(failure) => failure.into(),
            };
            match &outcome {
                Outcome::Resolved(_) | Outcome::Refused { reason: reason::ADDRESS_REFUSED, .. } => {
                    return outcome;
                }
                Outcome::Refused { message, .. } if configs.len() > 1 => {
                    job.log("warning", &format!("The config {} failed: {message}", config.name));
                }
                _ => {}
            }
            best = std::cmp::max_by_key(best, outcome, how_far_it_got);
        }
        best
    }

    fn concurrency(&self) -> usize {
        self.pool.size()
    }

    fn start(&self) {
        self.pool.start();
    }

    fn describe(&self, welcome: &mut Message) {
        if let Some(version) = self.pool.version() {
            welcome.set_str("yt_dlp_version", &version);
        }
    }

    async fn stop(&self) {
        self.pool.stop().await;
    }
}

fn failure(message: String) -> Outcome {
    Outcome::Refused { reason: reason::ALL_CONFIGS_FAILED, message }
}

/// Of several configs that fail, the one that got furthest has the most to tell.
fn how_far_it_got(outcome: &Outcome) -> u8 {
    match outcome {
        Outcome::Pass(_) => 0,
        Outcome::Refused { reason: reason::ALL_CONFIGS_FAILED, .. } => 1,
        _ => 2,
    }
}
