//! Tries each config on a job, and turns what the workers say into an outcome.

use crate::Options;
use crate::pool::Pool;
use crate::reply::{Stream, Verdict};
use crate::supply::{HOW_TO_INSTALL, Supply};
use jiff::{SignedDuration, Timestamp};
use meshdog_core::protocol::reason;
use meshdog_core::video::{Job, Media, Outcome, Player};
use meshdog_core::{Engine, Message, Result, async_trait};
use meshdog_engine_common::{AddressRule, PrivateAddress, expiry_of, unity_refusal};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use tokio::time::timeout;
use url::Url;

/// Caches stop 30 s sooner, so a crowd that arrives together still shares one extraction.
const LIVE_LIFE: SignedDuration = SignedDuration::from_secs(60);

/// The engine.
pub struct Ytdlp {
    supply: Arc<Supply>,
    pool: OnceLock<Pool>,
}

impl Ytdlp {
    /// An engine that keeps its files in `data_dir`, and reaches only what `rule` allows.
    pub fn new(options: Options, data_dir: &Path, rule: AddressRule) -> Result<Self> {
        Ok(Self { supply: Arc::new(Supply::new(options, data_dir, rule)?), pool: OnceLock::new() })
    }

    fn pool(&self) -> &Pool {
        self.pool.get_or_init(|| Pool::start(self.supply.clone()))
    }

    /// Tries one config. `None` if there is no yt-dlp.
    async fn attempt(&self, job: &Job, config: usize) -> Option<Verdict> {
        let limit = self.supply.options.timeout;
        // A worker may have died while it was idle, through no fault of this job.
        for _ in 0..2 {
            match timeout(limit.0, self.pool().borrow().await?.resolve(job, config)).await {
                Ok(Ok(verdict)) => return Some(verdict),
                Ok(Err(error)) => tracing::debug!("a yt-dlp worker was lost: {error:#}"),
                Err(_) => {
                    let limit = String::from(limit);
                    return Some(Verdict::Failed(format!("yt-dlp gave no answer in {limit}.")));
                }
            }
        }
        Some(Verdict::Failed("yt-dlp ended in the middle of the job, twice.".into()))
    }

    async fn answer(&self, stream: Stream, config: &str) -> Outcome {
        let url = Url::parse(&stream.url).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
        let Some(url) = url else { return failure("yt-dlp gave no http or https URL.".into()) };
        if !self.supply.launcher.rule.allows_destination(&url).await {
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
        if !self.supply.launcher.rule.allows_host(&job.url) {
            return PrivateAddress.into();
        }
        if self.supply.version().is_none() {
            job.log("info", "Waiting for yt-dlp to start; the first time, it may be installed first.");
        }
        let configs = &self.supply.launcher.configs;
        let mut best = Outcome::Pass(None);
        for (index, config) in configs.iter().enumerate() {
            let Some(verdict) = self.attempt(job, index).await else {
                return Outcome::Pass(Some(format!("There is no working yt-dlp. {HOW_TO_INSTALL}")));
            };
            let outcome = self.judge(job, verdict, &config.name).await;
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
        self.supply.options.workers.get().into()
    }

    fn start(&self) {
        self.pool();
    }

    fn describe(&self, welcome: &mut Message) {
        if let Some(version) = self.supply.version() {
            welcome.set_str("yt_dlp_version", &version);
        }
    }

    async fn stop(&self) {
        self.pool().stop().await;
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
