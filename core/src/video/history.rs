//! The latest videos, for `meshdog status`. They are in memory only, since their titles say what people watch.

use super::fields::URL;
use super::fields::resolve::PLAYER;
use super::fields::resolved::TITLE;
use super::summary::Summary;
use crate::hosts::host_of;
use crate::monitor::milliseconds;
use crate::request::{Answer, Request, Source};
use crate::sync::lock;
use serde::{Deserialize, Serialize};
use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};
use tokio::time::Instant;

const CAPACITY: usize = 100;
/// Of a title or a host.
const LONGEST_TEXT: usize = 256;

/// The resolves that a process has answered last. It is [shared](crate::Context::shared).
#[derive(Default)]
pub struct History {
    /// The newest comes first.
    entries: Mutex<VecDeque<Entry>>,
    hasher: RandomState,
}

struct Entry {
    source_hash: u64,
    asked_at: Instant,
    video: Video,
}

/// One resolve, and what came of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Video {
    /// How long ago it was asked for.
    pub age_seconds: u64,
    /// On a node, who asked.
    pub member: Option<Arc<str>>,
    /// The host of its page.
    pub host: String,
    /// What the site calls it.
    pub title: Option<Arc<str>>,
    /// The player that it was for.
    pub player: Option<String>,
    /// Whether it was answered with a URL.
    pub is_resolved: bool,
    /// What was served, or the reason of the refusal.
    pub summary: String,
    /// Whether the answer came from a cache.
    pub is_cached: bool,
    /// How long the answer took.
    pub latency_ms: f64,
    /// Whether it played, once the player has shown that.
    pub has_played: Option<bool>,
}

impl History {
    /// The videos, from the newest.
    pub fn videos(&self) -> Vec<Video> {
        let aged = |entry: &Entry| Video { age_seconds: entry.asked_at.elapsed().as_secs(), ..entry.video.clone() };
        lock(&self.entries).iter().map(aged).collect()
    }

    /// Notes whether the latest stream for the page `source` played. Returns whether that is news.
    pub fn note_playback(&self, source: &str, has_played: bool) -> bool {
        let source_hash = self.hasher.hash_one(source);
        let mut entries = lock(&self.entries);
        let latest = entries.iter_mut().find(|entry| entry.source_hash == source_hash && entry.video.is_resolved);
        latest.is_some_and(|entry| entry.video.has_played.replace(has_played) != Some(has_played))
    }

    /// Adds a resolve. No cache holds titles, so a cached answer is given the one that it first came with.
    pub(super) fn record(&self, request: &Request, answer: &mut Answer) {
        let source = URL.text(request.message());
        let source_hash = self.hasher.hash_one(&*source);
        let mut video = Video {
            age_seconds: 0,
            member: request.origin.as_ref().and_then(|origin| origin.member.clone()),
            host: cut(host_of(&source).unwrap_or("-")).into(),
            title: TITLE.get(&answer.message).map(|title| cut(&title).into()),
            player: PLAYER.get(request.message()).map(|player| cut(&player).into()),
            is_resolved: answer.is_resolved(),
            summary: Summary(answer).to_string(),
            is_cached: answer.source == Source::Cached,
            latency_ms: milliseconds(request.received.elapsed()),
            has_played: None,
        };
        let mut entries = lock(&self.entries);
        if video.is_cached && video.title.is_none() {
            let mut earlier = entries.iter().filter(|entry| entry.source_hash == source_hash);
            video.title = earlier.find_map(|entry| entry.video.title.clone());
            video.title.iter().for_each(|title| TITLE.set(&mut answer.message, title));
        }
        entries.truncate(CAPACITY - 1);
        entries.push_front(Entry { source_hash, asked_at: request.received, video });
    }
}

pub(super) fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_TEXT)]
}
