//! What the engine remembers of videos, so that another link to one costs no extraction.

use crate::reply::{Extracted, Video, Warning};
use jiff::{SignedDuration, Timestamp};
use lru::LruCache;
use meshdog_core::lock;
use meshdog_core::video::bound_address;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use url::Url;

const CAPACITY: NonZeroUsize = NonZeroUsize::new(128).unwrap();
const MAX_LINKS: usize = 32;
/// A longer list of DASH fragments is too much to hold.
const MAX_FRAGMENTS: usize = 2000;

/// A game tries a link some five times, 5 s apart.
const REFUSAL_LIFE: SignedDuration = SignedDuration::from_secs(30);
/// No longer than a cache keeps any answer, even one that states no expiry or is bound to an address.
const SHORT_LIFE: SignedDuration = SignedDuration::from_mins(5);
const LONG_LIFE: SignedDuration = SignedDuration::from_hours(1);
/// As in the caches.
const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_secs(30);

/// One video, as one config sees it. The worker's name for it changes with the cookies.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub config: usize,
    pub video: String,
    /// What the formats were chosen by. A site's refusal has none, since it holds for all.
    pub wishes: Option<String>,
}

pub struct Memory {
    pub result: Extracted,
    pub warnings: Vec<Warning>,
    /// An `expires_at` with which no cache keeps it longer than the memo does.
    pub expires_at: Timestamp,
}

impl Memory {
    pub fn video_id(&self) -> Option<&str> {
        let Extracted::Found(video) = &self.result else { return None };
        Some(&video.id)
    }
}

struct Entry {
    memory: Arc<Memory>,
    /// The links that it has answered.
    links: Vec<Url>,
}

pub struct Memo {
    entries: Mutex<LruCache<Key, Entry>>,
    failed_links: Mutex<LruCache<Url, ()>>,
}

impl Memo {
    pub fn new() -> Self {
        Self { entries: Mutex::new(LruCache::new(CAPACITY)), failed_links: Mutex::new(LruCache::new(CAPACITY)) }
    }

    pub fn recall(&self, key: &Key, link: &Url) -> Option<Arc<Memory>> {
        let mut entries = lock(&self.entries);
        [key, &Key { wishes: None, ..key.clone() }].into_iter().find_map(|key| {
            let entry = entries.get_mut(key).filter(|it| Timestamp::now() + EXPIRY_MARGIN < it.memory.expires_at)?;
            if !entry.links.contains(link) {
                (entry.links.len() < MAX_LINKS).then(|| entry.links.push(link.clone()))?;
            }
            Some(entry.memory.clone())
        })
    }

    /// Remembers `result`, if it will last.
    pub fn remember(&self, mut key: Key, link: &Url, result: &Extracted, warnings: &[Warning]) {
        let expires_at = match result {
            Extracted::Found(video) => expiry(video),
            _ => {
                key.wishes = None;
                Some(Timestamp::now() + REFUSAL_LIFE + EXPIRY_MARGIN)
            }
        };
        if let Some(expires_at) = expires_at {
            let memory = Arc::new(Memory { result: result.clone(), warnings: warnings.into(), expires_at });
            lock(&self.entries).put(key, Entry { memory, links: vec![link.clone()] });
        }
    }

    /// Drops what was given for the link `url`, or holds the stream `url`.
    pub fn forget(&self, url: &Url) {
        let has_stream = |video: &Video| video.streams().any(|it| it.url.parse().as_ref() == Ok(url));
        self.drop_where(|_, entry| match &entry.memory.result {
            Extracted::Found(video) => entry.links.contains(url) || has_stream(video),
            _ => false,
        });
    }

    /// Drops all that is known of the video with this key.
    pub fn forget_video(&self, video: &str) {
        self.drop_where(|key, _| key.video == video);
    }

    pub fn len(&self) -> usize {
        lock(&self.entries).len()
    }

    pub fn clear(&self) {
        lock(&self.entries).clear();
        lock(&self.failed_links).clear();
    }

    pub fn note_failure(&self, link: Url) {
        lock(&self.failed_links).put(link, ());
    }

    pub fn has_failed(&self, link: &Url) -> bool {
        lock(&self.failed_links).contains(link)
    }

    fn drop_where(&self, is_stale: impl Fn(&Key, &Entry) -> bool) {
        lock(&self.entries).retain(|key, entry| !is_stale(key, entry));
    }
}

fn expiry(video: &Video) -> Option<Timestamp> {
    let fragments: usize = video.streams().filter_map(|it| Some(it.download.as_ref()?.fragments.len())).sum();
    if video.is_live || fragments > MAX_FRAGMENTS || !video.streams().all(|it| it.has_known_life()) {
        return None;
    }
    let ends = video.streams().map(|stream| {
        let stated = stream.expiry();
        let life = if stated.is_some() && bound_address(&stream.url).is_none() { LONG_LIFE } else { SHORT_LIFE };
        stated.unwrap_or(Timestamp::MAX).min(Timestamp::now() + life + EXPIRY_MARGIN)
    });
    ends.min()
}
