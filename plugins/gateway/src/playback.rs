//! Keeps one ticket's video playing while the site's URLs come and go.

use crate::fault::{Fault, Result};
use crate::resources::Resources;
use crate::serve::viewers::STREAM_LINGER;
use crate::ticket::Ticket;
use crate::video::Video;
use crate::video::open::open;
use meshdog_core::hosts::host_of;
use meshdog_core::video::{Delivery, Job, Media, Outcome, Stream};
use meshdog_core::{lock, tracing};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

/// How long resolving a source again and opening its tracks may take.
pub const RENEWAL_TIME: Duration = Duration::from_mins(1);
/// How long a source is left alone after resolving it again has not helped.
const REST: Duration = Duration::from_secs(5);

pub struct Playback {
    ticket: Ticket,
    resources: Arc<Resources>,
    /// `None` until it is opened, when the ticket came from another node or from before a restart.
    video: Mutex<Option<Arc<Video>>>,
    renewing: Arc<tokio::sync::Mutex<()>>,
    /// Why the last renewal did not help, and when. Only a newly opened video clears it.
    setback: Mutex<Option<(Instant, Fault)>>,
    /// What `meshdog status` shows of it, and when a player last read from it.
    shown: Mutex<(Stream, Option<Instant>)>,
}

impl Playback {
    pub fn new(ticket: Ticket, resources: Arc<Resources>) -> Self {
        let host = host_of(&ticket.source).unwrap_or_default().into();
        let stream = Stream { host, title: None, height: None, is_live: ticket.is_live, sent_bytes: 0 };
        Self {
            shown: Mutex::new((stream, None)),
            ticket,
            resources,
            video: Mutex::default(),
            renewing: Arc::default(),
            setback: Mutex::default(),
        }
    }

    pub fn video(&self) -> Option<Arc<Video>> {
        lock(&self.video).clone()
    }

    pub fn has_failed(&self) -> bool {
        lock(&self.setback).is_some()
    }

    pub fn describe(&self, media: &Media) {
        let (stream, _) = &mut *lock(&self.shown);
        stream.title.clone_from(&media.title);
        stream.height = media.height;
    }

    pub fn count_sent(&self, bytes: usize) {
        let (stream, read_at) = &mut *lock(&self.shown);
        stream.sent_bytes += bytes as u64;
        *read_at = Some(Instant::now());
    }

    /// `None` unless a player is reading it.
    pub fn stream(&self) -> Option<Stream> {
        let (stream, read_at) = &*lock(&self.shown);
        read_at.is_some_and(|at| at.elapsed() < STREAM_LINGER).then(|| stream.clone())
    }

    /// Plays on from `video`, which has the ticket's fingerprint.
    pub fn replace(&self, mut video: Video) -> Arc<Video> {
        let mut current = lock(&self.video);
        if let Some(earlier) = &*current {
            video.inherit(earlier);
        }
        *lock(&self.setback) = None;
        current.insert(Arc::new(video)).clone()
    }

    /// Reads from the video. If the site's URLs have died, it gets new ones and reads again.
    pub async fn read<T, F>(self: &Arc<Self>, read: impl Fn(Arc<Video>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let stale = self.video();
        if let Some(video) = stale.clone() {
            match read(video).await {
                Err(fault) if fault.needs_renewal() => self.log(format_args!("resolving again, since {fault}")),
                result => return result,
            }
        }
        let result = read(self.renewed(stale).await?).await;
        if let Some(fault) = result.as_ref().err().filter(|fault| fault.needs_renewal()) {
            *lock(&self.setback) = Some((Instant::now(), fault.clone()));
        }
        result
    }

    /// Writes a line about this video to the log file.
    pub fn log(&self, text: std::fmt::Arguments) {
        tracing::debug!("[gateway] {}: {text}", host_of(&self.ticket.source).unwrap_or_default());
    }

    /// A video that is newer than `stale`. All who wait share one resolve, which goes on if they leave, since a
    /// player that has given up on a request soon makes it again.
    async fn renewed(self: &Arc<Self>, stale: Option<Arc<Video>>) -> Result<Arc<Video>> {
        let turn = self.renewing.clone().lock_owned().await;
        if let Some(video) = self.video().filter(|now| stale.as_ref().is_none_or(|stale| !Arc::ptr_eq(now, stale))) {
            return Ok(video);
        }
        if let Some((_, fault)) = lock(&self.setback).as_ref().filter(|(at, _)| at.elapsed() < REST) {
            return Err(fault.clone());
        }
        let playback = self.clone();
        let renew = async move {
            let _turn = turn;
            let deadline = Instant::now() + RENEWAL_TIME;
            let reopened = timeout_at(deadline, playback.reopen(deadline)).await;
            match reopened.unwrap_or_else(|_| Err(Fault::Transient("resolving it again took too long".into()))) {
                Ok(video) => Ok(playback.replace(video)),
                Err(fault) => {
                    *lock(&playback.setback) = Some((Instant::now(), fault.clone()));
                    Err(fault)
                }
            }
        };
        self.resources.runtime.spawn(renew).await?
    }

    async fn reopen(&self, deadline: Instant) -> Result<Video> {
        self.resources.metrics.renewals.inc();
        let source = self.ticket.source.parse().map_err(|_| Fault::NotFound)?;
        let job = Job {
            delivery: Delivery::RemoteGateway,
            formats: self.ticket.formats.clone(),
            may_reuse: false,
            deadline,
            ..Job::new(source, self.ticket.player())
        };
        let tracks = match self.resources.node.extract(job).await? {
            Outcome::Tracks(tracks) => tracks,
            Outcome::Refused { reason, .. } => return Err(Fault::Denied(format!("resolving again gave {reason}"))),
            Outcome::Resolved(_) | Outcome::Pass(_) => return Err(Fault::Changed),
        };
        let video = open(&tracks, &self.ticket, &self.resources).await?;
        if video.fingerprint() != self.ticket.fingerprint {
            return Err(Fault::Changed);
        }
        self.describe(&tracks.media);
        Ok(video)
    }
}
