//! The plugin itself.

use crate::node::Node;
use crate::options::Options;
use crate::records::LastPort;
use crate::running::Running;
use crate::serve::content::Name;
use crate::sniff::MediaType;
use jiff::Timestamp;
use meshdog_core::anyhow::Context as _;
use meshdog_core::video::{Gateway, Job, Media, NodeHandle, Stream, Tracks};
use meshdog_core::{Context, Result, Role, Store, Usage, async_trait, blocking, tracing};
use std::sync::OnceLock;
use std::time::Duration;
use tokio::runtime::Handle;
use tokio::sync::OnceCell;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

/// If a watchdog served media this lately, a player may be waiting for it to come back.
const RESUME_WITHIN: Duration = Duration::from_mins(30);
/// How much of a job's time is left for sending the answer that stands in for the gateway's.
const DEADLINE_MARGIN: Duration = Duration::from_millis(500);
/// However long the caller would wait, its user would rather have the site's whole stream by now.
const LONGEST_PUBLISH: Duration = Duration::from_secs(20);
/// How long an answer without an expiry is good for: caches keep such a one five minutes, and end each 30 s early.
const WITHOUT_EXPIRY: Duration = Duration::from_secs(330);
/// A player on this machine that has not taken a response by now is paused, and the user wants the watchdog gone.
const WATCHDOG_DRAIN: Duration = Duration::from_secs(1);

/// The media gateway.
pub struct MediaGateway {
    options: Options,
    context: Context,
    node: OnceLock<Node>,
    running: OnceCell<Running>,
}

impl MediaGateway {
    /// Checks `options`, and starts nothing.
    pub fn new(options: Options, context: &Context) -> Result<Self> {
        let options = options.checked(context.role)?;
        Ok(Self { options, context: context.clone(), node: OnceLock::new(), running: OnceCell::new() })
    }

    async fn running(&self) -> Result<&Running> {
        let node = self.node.get().context("the gateway has not been started")?;
        self.running.get_or_try_init(|| Running::start(self.options.clone(), self.context.clone(), node.clone())).await
    }

    /// When a URL that is sealed now expires. It moves in steps, so that one video keeps one URL for a while.
    fn expiry(&self, now: Timestamp) -> Result<Timestamp> {
        let lifetime = self.options.url_lifetime.0.as_secs();
        let step = (lifetime / 24).max(1);
        let end = (now.as_second().unsigned_abs() + lifetime + 1).next_multiple_of(step);
        Ok(Timestamp::from_second(end.try_into()?)?)
    }
}

#[async_trait]
impl Gateway for MediaGateway {
    fn is_enabled(&self) -> bool {
        self.options.enabled
    }

    async fn start(&self, handle: NodeHandle) -> Result<()> {
        self.node.get_or_init(|| Node { handle, runtime: Handle::current() });
        if self.options.listen.is_some() {
            return self.running().await.map(drop);
        }
        let last_port = LastPort::new(&self.context.data_dir);
        if blocking(move || Ok(last_port.age())).await?.is_some_and(|age| age < RESUME_WITHIN)
            && let Err(error) = self.running().await
        {
            tracing::debug!("[gateway] cannot resume: {error:#}");
        }
        Ok(())
    }

    async fn publish(&self, job: &Job, tracks: &Tracks) -> Result<Media> {
        let handler = &self.running().await?.handler;
        let resources = &handler.catalog.resources;
        let left = job.deadline.saturating_duration_since(Instant::now());
        let deadline = Instant::now() + (left - DEADLINE_MARGIN.min(left / 2)).min(LONGEST_PUBLISH);
        let opening = {
            let handler = handler.clone();
            let job = job.clone();
            let tracks = tracks.clone();
            resources.runtime.spawn(async move { handler.catalog.publish(&job, &tracks, deadline).await })
        };
        let published = AbortOnDropHandle::new(opening).await?;
        let published = published.inspect_err(|_| _ = resources.metrics.unpublished.inc())?;

        let now = Timestamp::now();
        let token = handler.seal.seal(&published.ticket, self.expiry(now)?);
        let token = token.context("the source's URL is too long to be part of one that players take")?;
        resources.metrics.published.inc();
        let is_playlist = published.media_type == MediaType::PLAYLIST;
        // Whoever is given a cached answer must still have time to watch the video.
        let latest = now + self.options.url_lifetime.0 / 4;
        Ok(Media {
            url: format!("{}{token}/{}", handler.base, Name::of_video(published.media_type)),
            protocol: Some(if is_playlist { "hls" } else { "http" }.into()),
            container: Some(if is_playlist { "mp4" } else { published.media_type.extension }.into()),
            expires_at: Some(tracks.media.expires_at.unwrap_or(now + WITHOUT_EXPIRY).min(latest)),
            available_at: None,
            ..tracks.media.clone()
        })
    }

    fn serves(&self, url: &str) -> bool {
        let Some(Running { handler, .. }) = self.running.get() else { return false };
        !handler.stopping.is_cancelled() && handler.ticket_of(url).is_some_and(|it| !handler.catalog.has_failed(&it))
    }

    fn streams(&self) -> Vec<Stream> {
        self.running.get().map(|running| running.handler.catalog.streams()).unwrap_or_default()
    }

    fn store(&self) -> Option<&dyn Store> {
        Some(self)
    }

    async fn stop(&self) {
        if let Some(running) = self.running.get() {
            running.stop(if self.context.role == Role::Node { Duration::MAX } else { WATCHDOG_DRAIN }).await;
        }
    }
}

#[async_trait]
impl Store for MediaGateway {
    async fn usage(&self) -> Result<Usage> {
        let disk = self.options.disk(&self.context);
        blocking(move || Ok(disk.usage())).await
    }

    async fn clear(&self) -> Result<()> {
        if let Some(running) = self.running.get() {
            running.handler.catalog.resources.cache.forget();
        }
        let disk = self.options.disk(&self.context);
        blocking(move || disk.clear()).await
    }
}
