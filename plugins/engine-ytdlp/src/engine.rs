//! Tries the configs on a job.

use crate::memo::{Key, Memo};
use crate::options::Options;
use crate::outcome::{self, Finding, failure};
use crate::pool::host::Host;
use crate::pool::{Failure, Pool};
use crate::preferences::Preferences;
use crate::reply::{Extracted, Question, Reply, Warning};
use crate::request::Request;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use meshdog_core::config::Secret;
use meshdog_core::protocol::reason;
use meshdog_core::video::{Delivery, Job, Outcome};
use meshdog_core::{Engine, Message, Result, Store, Usage, async_trait, lock};
use meshdog_engine_common::{AddressRule, PrivateAddress};
use meshdog_wrapper::JsonCall;
use serde_json::{Value, json};
use std::collections::VecDeque;
use std::ffi::OsStr;
use std::future::ready;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;
use tokio::time::{Instant, sleep_until};
use url::Url;

/// How soon a config asks again for a worker, while an earlier one is still running.
const BUSY_RETRY: Duration = Duration::from_millis(250);
/// How many warnings a refusal's message repeats.
const EXPLANATIONS: usize = 2;

/// The engine.
pub struct Ytdlp {
    pool: Pool,
    rule: AddressRule,
    preferences: Preferences,
    uses_proxy: bool,
    memo: Memo,
}

impl Ytdlp {
    /// An engine that keeps its files in `data_dir`, and reaches only what `rule` allows.
    pub fn new(options: Options, data_dir: &Path, rule: AddressRule) -> Result<Self> {
        Self::with_host(options, data_dir, rule, Host::default())
    }

    /// Like [`new`](Self::new), for an engine that is part of `host`.
    pub fn with_host(options: Options, data_dir: &Path, rule: AddressRule, host: Host) -> Result<Self> {
        let preferences = options.prefer.clone();
        let uses_proxy = uses_proxy(&options);
        let pool = Pool::new(options, data_dir, rule.is_enforced(), host)?;
        Ok(Self { pool, rule, preferences, uses_proxy, memo: Memo::new() })
    }

    /// Each config starts when the last has failed, or has used its share of the time. A slow one runs on if
    /// there is a worker to spare, since it may be the only one that works.
    async fn try_configs(&self, job: &Job) -> Outcome {
        let configs = self.pool.configs();
        let mut waiting: VecDeque<usize> = (0..configs.len()).collect();
        let mut running = FuturesUnordered::new();
        let mut next_start = Instant::now();
        let mut best = Outcome::Pass(None);
        loop {
            let now = Instant::now();
            if now >= next_start
                && let Some(config) = waiting.pop_front()
            {
                if self.pool.size() == 1 {
                    running.clear();
                }
                running.push(async move { (config, self.try_config(job, config).await) });
                next_start = now + job.deadline.saturating_duration_since(now) / (waiting.len() as u32 + 1);
            }
            let (config, result) = tokio::select! {
                Some(finished) = running.next() => finished,
                () = sleep_until(next_start), if !waiting.is_empty() => continue,
                else => return best,
            };
            let outcome = match result {
                Err(Failure::Busy(_)) if !running.is_empty() => {
                    waiting.push_front(config);
                    next_start = Instant::now() + BUSY_RETRY;
                    continue;
                }
                Err(failure @ (Failure::Busy(_) | Failure::Missing)) => {
                    return std::cmp::max_by_key(failure.into(), best, progress);
                }
                Err(failure) => failure.into(),
                Ok(outcome) if is_final(&outcome, job) => return outcome,
                Ok(outcome) => outcome,
            };
            if let (Outcome::Refused { message, .. }, 2..) = (&outcome, configs.len()) {
                job.log("info", &format!("The config {} failed: {message}", configs[config].name));
            }
            best = std::cmp::max_by_key(best, outcome, progress);
            next_start = Instant::now();
        }
    }

    async fn try_config(&self, job: &Job, config: usize) -> Result<Outcome, Failure> {
        let request = Request::new(job, &self.preferences, self.memo.has_failed(&job.url));
        let key = |video| Key { config, video, wishes: serde_json::to_string(&request.wishes).ok() };
        let is_pinned = !job.formats.is_empty();
        let recalled = Mutex::new(None);
        let answer = |question| {
            ready(match question {
                Question::MayReach { host, addresses } => self.may_reach(&host, &addresses),
                Question::Recall(video) if is_pinned || !job.may_reuse => {
                    self.memo.forget_video(&video);
                    Value::Null
                }
                Question::Recall(video) => {
                    let mut recalled = lock(&recalled);
                    *recalled = self.memo.recall(&key(video), &job.url);
                    recalled.as_ref().map_or(Value::Null, |memory| json!({"video_id": memory.video_id()}))
                }
            })
        };
        let reply: Reply = self.pool.run(job, config, &request, answer).await?;
        if let Some(video) = reply.key.filter(|_| job.may_reuse && !is_pinned) {
            self.memo.remember(key(video), &job.url, &reply.result, &reply.warnings);
        }

        let memory = lock(&recalled).take();
        let result = memory.as_ref().map_or(&reply.result, |it| &it.result);
        let config = &self.pool.configs()[config].name;
        let outcome = match result {
            Extracted::Found(video) => {
                let expires_by = memory.as_ref().map(|it| it.expires_at);
                let finding = Finding { job, video, config, is_fixed_link: reply.is_fixed_link, expires_by };
                finding.into_outcome(&self.rule).await
            }
            Extracted::Json(text) => outcome::json(job, config, text),
            Extracted::Refused(refusal) => refusal.clone().into_outcome(job),
            Extracted::Remembered => failure("The worker took a video for remembered that is not."),
        };
        Ok(explained(outcome, job, memory.as_ref().map_or(&reply.warnings, |it| &it.warnings)))
    }

    /// Those of `addresses` that are allowed, as the worker wrote them, or null if the host is refused.
    fn may_reach(&self, host: &str, addresses: &[String]) -> Value {
        let parse = |text: &String| text.split('%').next()?.parse().ok();
        let allowed = self.rule.allowed_among(host, addresses.iter().filter_map(parse).collect());
        allowed.map_or(Value::Null, |allowed| {
            let is_allowed = |text: &&String| parse(text).is_some_and(|address| allowed.contains(&address));
            json!(addresses.iter().filter(is_allowed).collect::<Vec<_>>())
        })
    }
}

#[async_trait]
impl Engine for Ytdlp {
    async fn resolve(&self, job: &Job) -> Outcome {
        if !self.rule.allows_host(&job.url) {
            return PrivateAddress.into();
        }
        if job.dump_json.as_ref().is_some_and(|words| !are_harmless(words, &job.url)) {
            return failure("The call has an option that only yt-dlp itself takes.");
        }
        self.try_configs(job).await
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

    fn uses_proxy(&self) -> bool {
        self.uses_proxy
    }

    fn forget(&self, url: &str) {
        if let Ok(url) = url.parse() {
            self.memo.forget(&url);
            self.memo.note_failure(url);
        }
    }

    fn store(&self) -> Option<&dyn Store> {
        Some(self)
    }

    async fn stop(&self) {
        self.pool.stop().await;
    }
}

#[async_trait]
impl Store for Ytdlp {
    async fn usage(&self) -> Result<Usage> {
        let players = self.pool.players();
        let sizes = players.sizes().await?;
        let entries = (self.memo.len() + sizes.len()) as u64;
        Ok(Usage { entries, bytes: Some(sizes.iter().sum()), place: format!("memory, and {}", players.0.display()) })
    }

    async fn clear(&self) -> Result<()> {
        self.memo.clear();
        self.pool.players().clear().await
    }
}

/// Any local program can send arguments, so only those count that the wrapper would send.
fn are_harmless(words: &[String], url: &Url) -> bool {
    JsonCall::parse(&[words, &["--".into(), url.to_string()]].concat()).is_some_and(|call| call.options == words)
}

/// Whether any config is given a proxy: by its key, in its arguments, or by the environment.
fn uses_proxy(options: &Options) -> bool {
    const VARIABLES: [&str; 3] = ["http_proxy", "https_proxy", "all_proxy"];
    let is_given = |proxy: &Option<Secret>, args: &[Secret]| {
        proxy.is_some() || args.iter().any(|argument| argument.expose().contains("--proxy"))
    };
    let is_variable = |name: &OsStr| VARIABLES.iter().any(|it| name.eq_ignore_ascii_case(it));
    is_given(&options.proxy, &options.args)
        || options.configs.iter().any(|config| is_given(&config.proxy, &config.args))
        || std::env::vars_os().any(|(name, value)| is_variable(&name) && !value.is_empty())
}

/// Logs the warnings. A refusal's message repeats the weightiest, since not every client shows a log.
fn explained(mut outcome: Outcome, job: &Job, warnings: &[Warning]) -> Outcome {
    let is_refusal = !is_playable(&outcome, job);
    for warning in warnings {
        job.log(if warning.is_urgent || is_refusal { "warning" } else { "info" }, &warning.text);
    }
    let mut last = &mut outcome;
    while let Outcome::Tracks(tracks) = last {
        last = &mut tracks.otherwise;
    }
    if let Outcome::Refused { message, .. } | Outcome::Pass(Some(message)) = last {
        let mut weightiest: Vec<_> = warnings.iter().collect();
        weightiest.sort_by_key(|warning| warning.is_urgent);
        for warning in weightiest.iter().rev().take(EXPLANATIONS) {
            message.push_str(&format!(" (Warning: {})", warning.text));
        }
    }
    outcome
}

fn is_playable(outcome: &Outcome, job: &Job) -> bool {
    match outcome {
        Outcome::Resolved(_) => true,
        Outcome::Tracks(tracks) => job.delivery != Delivery::Direct || is_playable(&tracks.otherwise, job),
        _ => false,
    }
}

fn is_final(outcome: &Outcome, job: &Job) -> bool {
    let is_pinned = matches!(outcome, Outcome::Tracks(_)) && !job.formats.is_empty();
    is_pinned
        || is_playable(outcome, job)
        || matches!(outcome, Outcome::Refused { reason: reason::ADDRESS_REFUSED, .. })
}

/// Of several configs that fail, the one that got furthest has the most to tell.
fn progress(outcome: &Outcome) -> u8 {
    match outcome {
        Outcome::Pass(None) => 0,
        Outcome::Pass(_) => 1,
        Outcome::Refused { reason: reason::ALL_CONFIGS_FAILED, .. } => 2,
        _ => 3,
    }
}
