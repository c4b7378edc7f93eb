//! What was served, and what then failed to play.

use crate::log::{Kind, Verdict};
use futures_util::FutureExt;
use lru::LruCache;
use meshdog_core::hosts::host_of;
use meshdog_core::protocol::reason;
use meshdog_core::{Answer, Context, Message, Outbox, Request, Resolver, Result, lock};
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tracing::{debug, warn};

const REMEMBERED: NonZeroUsize = NonZeroUsize::new(128).unwrap();
/// Longer URLs are served, but not remembered.
pub const LONGEST_URL: usize = 16 << 10;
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
}

/// While this lives, the layer is at work.
pub struct Following<'a> {
    playback: &'a Playback,
    pub served: watch::Receiver<()>,
}

impl Playback {
    /// The `playback` layer. While no log is followed, it only passes requests on.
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
    pub async fn learn(&self, verdict: Verdict, context: &Context) {
        let Some(served) = lock(&self.memory).by_served_url.get(&verdict.url).cloned() else {
            return;
        };
        let host = host_of(&served.source).unwrap_or("?");
        if verdict.kind == Kind::Playing {
            debug!("{host}: playing");
        } else {
            lock(&self.memory).failed_sources.put(served.source.clone(), Instant::now());
            context.resolves().evict(&served.source).await;
            let kind = verdict.kind.name();
            warn!("{host}: did not play ({kind}); for a minute the original yt-dlp will be used");
        }
        let mut feedback = Message::new(crate::feedback::ACTION)
            .with_str("url", &verdict.url)
            .with_str("kind", verdict.kind.name())
            .with_str("timestamp", &format!("{:.3}", jiff::Timestamp::now()))
            .with("ms_since_open", verdict.since_open.as_millis() as u64)
            .with("client_id", context.get().map(|meshdog_core::context::ClientId(id)| id));
        if let Some(id) = &served.correlation_id {
            feedback.set_str("correlation_id", id);
        }
        if let Some(height) = verdict.height {
            feedback.set("delivered_height", height);
        }
        if let Some(link) = lock(&self.links).iter().rfind(|link| !link.is_closed()) {
            link.send(feedback);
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
                let served = Served { source: source.into(), correlation_id: id.map(Into::into) };
                lock(&self.memory).by_served_url.put(url.into(), served);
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
