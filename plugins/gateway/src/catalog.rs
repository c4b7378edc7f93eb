//! The videos that the gateway has open. Any of them can be dropped, since its ticket is enough to open it again.

use crate::fault::{Fault, Result};
use crate::playback::Playback;
use crate::resources::Resources;
use crate::sniff::MediaType;
use crate::ticket::Ticket;
use crate::video::Video;
use crate::video::open::{open, time_until_available};
use lru::LruCache;
use meshdog_core::lock;
use meshdog_core::video::{Job, Player, Stream, TrackKind, Tracks};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::time::{Instant, timeout_at};

/// What a video holds beside its index: URLs, headers, cookies and a live stream's window.
const BASE_WEIGHT: usize = 32 << 10;
/// A video that was read this lately is being watched, and is dropped only if far too much is open.
const WATCHED_WITHIN: Duration = Duration::from_mins(1);
const WATCHED_OVERDRAFT: usize = 8;
/// By now the site's URLs have expired.
const LONGEST_IDLE: Duration = Duration::from_hours(6);
/// A site that takes longer over an index or a first segment would not keep up with the player.
const OPENING_TIME: Duration = Duration::from_secs(10);

pub struct Catalog {
    pub resources: Arc<Resources>,
    /// How much memory the open videos may hold.
    capacity: usize,
    open: Mutex<LruCache<Ticket, Entry>>,
}

struct Entry {
    playback: Arc<Playback>,
    used_at: Instant,
}

/// A video that is ready for its player.
pub struct Published {
    pub ticket: Ticket,
    pub media_type: MediaType,
}

impl Catalog {
    pub fn new(resources: Arc<Resources>, capacity: usize) -> Self {
        Self { resources, capacity, open: Mutex::new(LruCache::unbounded()) }
    }

    pub fn playback(&self, ticket: &Ticket) -> Arc<Playback> {
        let mut open = lock(&self.open);
        if let Some(entry) = open.get_mut(ticket) {
            entry.used_at = Instant::now();
            return entry.playback.clone();
        }
        let playback = Arc::new(Playback::new(ticket.clone(), self.resources.clone()));
        open.put(ticket.clone(), Entry { playback: playback.clone(), used_at: Instant::now() });
        drop(open);
        self.trim();
        playback
    }

    pub fn streams(&self) -> Vec<Stream> {
        let mut streams = Vec::from_iter(lock(&self.open).iter().filter_map(|(_, entry)| entry.playback.stream()));
        // The catalog's own order changes with each request, which would shuffle the rows of a live screen.
        streams.sort_by_cached_key(|stream| (stream.title.clone(), stream.host.clone(), stream.height));
        streams
    }

    pub fn has_failed(&self, ticket: &Ticket) -> bool {
        lock(&self.open).peek(ticket).is_some_and(|entry| entry.playback.has_failed())
    }

    /// Opens `tracks` for the player of `job`, by `deadline`.
    pub async fn publish(&self, job: &Job, tracks: &Tracks, deadline: Instant) -> Result<Published> {
        let too_slow = |_| Fault::Transient("the site is too slow".into());
        let mut ticket = Ticket {
            source: job.url.to_string(),
            formats: tracks.formats(),
            is_for_unity: job.player == Player::Unity,
            is_live: false,
            max_height: job.max_height.filter(|_| tracks.main.kind == TrackKind::Hls),
            fingerprint: 0,
        };
        let wait = time_until_available(tracks);
        if wait > deadline.saturating_duration_since(Instant::now()) {
            return Err(Fault::unusable("the site will not serve the tracks until after the deadline"));
        }
        let opened_by = deadline.min(Instant::now() + wait + OPENING_TIME);
        let video = timeout_at(opened_by, open(tracks, &ticket, &self.resources)).await.map_err(too_slow)??;
        ticket.is_live = video.is_live();
        ticket.fingerprint = video.fingerprint();

        let is_readable = async |video: &Video| matches!(timeout_at(opened_by, video.playlist()).await, Ok(Ok(_)));
        let playback = self.playback(&ticket);
        playback.describe(&tracks.media);
        let video = match playback.video() {
            // Its viewers share the segments of one timeline, for as long as that can be read.
            Some(playing) if ticket.is_live && !playback.has_failed() && is_readable(&playing).await => playing,
            _ => playback.replace(video),
        };
        if let Video::JoinedFile(file) = &*video {
            timeout_at(deadline, file.lay_out(deadline)).await.map_err(too_slow)??;
        }
        video.read_start();
        self.trim();
        Ok(Published { ticket, media_type: video.media_type() })
    }

    /// Drops the videos that were used longest ago, until the rest fit.
    pub fn trim(&self) {
        let weight = |entry: &Entry| BASE_WEIGHT + entry.playback.video().map_or(0, |video| video.weight());
        let mut open = lock(&self.open);
        open.iter().filter_map(|(_, entry)| entry.playback.video()).for_each(|video| video.release_idle());
        let mut held: usize = open.iter().map(|(_, entry)| weight(entry)).sum();
        while let Some((_, oldest)) = open.peek_lru().filter(|_| open.len() > 1) {
            let capacity = match oldest.used_at.elapsed() {
                idle if idle < WATCHED_WITHIN => self.capacity * WATCHED_OVERDRAFT,
                idle if idle < LONGEST_IDLE => self.capacity,
                _ => 0,
            };
            if held <= capacity {
                break;
            }
            held = held.saturating_sub(weight(oldest));
            open.pop_lru();
        }
    }
}
