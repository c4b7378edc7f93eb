//! What was served, and what then failed to play.

use crate::hosts::covers;
use crate::log::loads::{LoadOutcome, LoadReport};
use crate::log::tail::LONGEST_URL;
use futures_util::FutureExt;
use lru::LruCache;
use meshdog_core::context::ClientId;
use meshdog_core::hosts::host_of;
use meshdog_core::protocol::reason;
use meshdog_core::video::History;
use meshdog_core::{Answer, Context, Message, Outbox, Request, Resolver, Result, lock};
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tracing::{info, warn};

/// The action that tells a node how a URL played.
pub const FEEDBACK: &str = "playback_feedback";

const REMEMBERED: NonZeroUsize = NonZeroUsize::new(128).unwrap();
const SHUNNED_FOR: Duration = Duration::from_mins(1);
/// How long an answer may wait for the log's follower to find its place.
const WAKING: Duration = Duration::from_millis(50);

/// Shared by the layer, the log's follower and the extension.
#[derive(Default)]
pub struct Playback {
    is_followed: AtomicBool,
    memory: Mutex<Memory>,
    /// Signalled for each URL served.
    served: watch::Sender<()>,
    /// Whether the follower will see a line that is written from now on.
    pub is_reading: watch::Sender<bool>,
    /// The links whose nodes take feedback.
    links: Mutex<Vec<Outbox>>,
}

struct Memory {
    by_served_url: LruCache<String, Served>,
    failed_sources: LruCache<String, Instant>,
}

#[derive(Clone)]
struct Served {
    source: String,
    correlation_id: Option<String>,
    /// The link that the URL came by. No other node is told of it.
    link: Option<Outbox>,
}

/// While this lives, the layer is at work.
pub struct Following<'a> {
    playback: &'a Playback,
    pub served: watch::Receiver<()>,
}

impl Playback {
    /// The part of the `playback` layer that remembers. While no log is followed, it only passes requests on.
    pub fn guard(self: Arc<Self>, inner: Resolver) -> Resolver {
        Resolver::from_fn(move |request| match self.is_followed.load(Ordering::Relaxed) {
            true => self.clone().resolve(request, inner.clone()).boxed(),
            false => inner.handle(request),
        })
    }

    pub fn follow(&self) -> Following<'_> {
        self.is_followed.store(true, Ordering::Relaxed);
        Following { playback: self, served: self.served.subscribe() }
    }

    /// Adds a link whose node takes feedback.
    pub fn add_link(&self, link: Outbox) {
        let mut links = lock(&self.links);
        links.retain(|link| !link.is_closed());
        links.push(link);
    }

    /// Acts on how a load ended, if its URL is one that was served.
    pub async fn learn(&self, report: LoadReport, context: &Context) {
        let Some(served) = lock(&self.memory).by_served_url.get(&report.url).cloned() else {
            return;
        };
        let host = host_of(&served.source).unwrap_or("?");
        let has_played = report.outcome == LoadOutcome::Playing;
        let is_news = context.shared::<History>().note_playback(&served.source, has_played);
        if has_played && is_news {
            info!("{host}  played{}", report.height.map(|height| format!(" at {height}p")).unwrap_or_default());
        } else if !has_played {
            lock(&self.memory).failed_sources.put(served.source.clone(), Instant::now());
            context.resolves().evict(&served.source).await;
            let kind = report.outcome.name();
            warn!("{host}  did not play ({kind}); for a minute the original yt-dlp will be used");
        }
        let mut feedback = Message::new(FEEDBACK)
            .with_str("url", &report.url)
            .with_str("kind", report.outcome.name())
            .with_str("timestamp", &format!("{:.3}", jiff::Timestamp::now()))
            .with("ms_since_open", report.since_open.as_millis() as u64)
            .with("client_id", context.get().map(|ClientId(id)| id));
        if let Some(id) = &served.correlation_id {
            feedback.set_str("correlation_id", id);
        }
        if let Some(height) = report.height {
            feedback.set("delivered_height", height);
        }
        if let Some(link) = served.link.filter(|link| lock(&self.links).contains(link)) {
            link.send(feedback);
        }
    }

    /// The game would not open a URL on `host`. That says nothing of the video, so no failure is held against it.
    pub fn learn_of_refusal(&self, host: &str) {
        let mut memory = lock(&self.memory);
        let served = memory.by_served_url.iter().map(|(url, _)| url);
        let refused: Vec<_> = served.filter(|url| covers(host, url)).cloned().collect();
        for url in &refused {
            if let Some(served) = memory.by_served_url.pop(url) {
                memory.failed_sources.pop(&served.source);
            }
        }
        if let Some(host) = refused.first().and_then(|url| host_of(url)) {
            info!("VRChat would not play a URL on {host}, which it does not trust in this instance");
        }
    }

    async fn resolve(self: Arc<Self>, request: Request, inner: Resolver) -> Result<Answer> {
        let kept = request.clone();
        let asked = kept.message();
        let source = asked.str("url").unwrap_or_default();
        let failed = lock(&self.memory).failed_sources.peek(&*source).copied();
        if failed.is_some_and(|failed| failed.elapsed() < SHUNNED_FOR) {
            let explanation = "This video failed to play a moment ago.";
            return Ok(Answer::refusal(reason::PRIOR_LOAD_FAILURE, explanation));
        }
        let answer = inner.handle(request).await?;
        if let Some(url) = answer.message.str("url").filter(|_| answer.is_resolved()) {
            let id = asked.str("correlation_id").or_else(|| asked.id());
            if url.len().max(source.len() + id.as_deref().map_or(0, str::len)) <= LONGEST_URL {
                let served =
                    Served { source: source.into(), correlation_id: id.map(Into::into), link: answer.link.clone() };
                lock(&self.memory).remember(url.into(), served);
                self.wake_follower().await;
            }
        }
        Ok(answer)
    }

    /// The follower starts at the end of the log, so it must get there before the player has the URL.
    async fn wake_follower(&self) {
        self.served.send_replace(());
        if !*self.is_reading.borrow() {
            let _ = timeout(WAKING, self.is_reading.subscribe().wait_for(|&is| is)).await;
        }
    }
}

impl Memory {
    /// An answer from the cache has no link, so it keeps the one that it first came by.
    fn remember(&mut self, url: String, mut served: Served) {
        served.link = served.link.or_else(|| self.by_served_url.pop(&url)?.link);
        self.by_served_url.put(url, served);
    }
}

impl Default for Memory {
    fn default() -> Self {
        Self { by_served_url: LruCache::new(REMEMBERED), failed_sources: LruCache::new(REMEMBERED) }
    }
}

impl Drop for Following<'_> {
    fn drop(&mut self) {
        self.playback.is_followed.store(false, Ordering::Relaxed);
        self.playback.is_reading.send_replace(false);
    }
}
