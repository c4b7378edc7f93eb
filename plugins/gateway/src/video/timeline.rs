//! The segments of a track as the gateway numbers them, which for a live stream outlasts each reload.

use crate::playlist::{LIVE_SEGMENTS, MediaPlaylist, Resource, Segment};
use meshdog_remux::{Span, Time};
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use url::Url;

/// How many segments from the end of a live playlist players start.
const LIVE_START: usize = 3;

/// A segment in its place.
pub struct Entry {
    pub segment: Segment,
    /// What its URIs are relative to.
    pub base: Arc<Url>,
    /// In a live stream the site's sequence number, so that all nodes agree. Otherwise its place.
    pub number: u64,
    /// See [`Timeline::run`].
    pub run: u64,
    /// When it starts, by the sum of the listed durations.
    pub listed_start: Time,
    /// Its true times, once it has been read. `None` inside if it has no samples.
    pub span: OnceLock<Option<Span>>,
}

#[derive(Default)]
pub struct Timeline {
    /// Their numbers are consecutive.
    pub entries: Vec<Arc<Entry>>,
    /// How many of the last entries the site still lists.
    pub listed: usize,
    pub target_seconds: f64,
    pub has_ended: bool,
    /// Part of each entry's name in the cache. It is random for each unbroken run of a live stream, since a restarted
    /// stream uses its numbers and URLs again.
    run: u64,
    /// Roughly how much memory it holds.
    pub weight: usize,
}

impl Timeline {
    pub fn finished(playlist: MediaPlaylist, base: Url) -> Self {
        let base = Arc::new(base);
        let mut timeline = Self { listed: playlist.segments.len(), has_ended: true, ..Self::default() };
        for (number, mut segment) in (0..).zip(playlist.segments) {
            segment.starts_period |= number == 0;
            timeline.push(segment, &base, number);
        }
        timeline.weighed()
    }

    /// This live timeline with a newer playlist's segments. One that does not follow on from it replaces it.
    pub fn extended(&self, playlist: MediaPlaylist, base: Url) -> Self {
        let base = Arc::new(base);
        let numbers = self.numbers();
        let first = playlist.segments.front().map_or(numbers.end, |segment| segment.sequence);
        let end = playlist.segments.back().map_or(numbers.end, |segment| segment.sequence + 1);
        let follows_on = !numbers.is_empty() && first <= numbers.end && end > numbers.start;
        let mut timeline = Self {
            entries: if follows_on { self.entries.clone() } else { Vec::new() },
            listed: playlist.segments.len(),
            target_seconds: playlist.target_seconds.max(self.target_seconds),
            has_ended: playlist.has_ended,
            run: if follows_on { self.run } else { fastrand::u64(..) },
            weight: 0,
        };
        for mut segment in playlist.segments.into_iter().filter(|it| !follows_on || it.sequence >= numbers.end) {
            // Not every site counts the discontinuities that have left its playlist.
            if let Some(previous) = timeline.entries.last() {
                segment.period = previous.segment.period + u64::from(segment.starts_period);
            }
            let number = segment.sequence;
            timeline.push(segment, &base, number);
        }
        timeline.entries.drain(..timeline.entries.len().saturating_sub(LIVE_SEGMENTS));
        timeline.weighed()
    }

    pub fn numbers(&self) -> Range<u64> {
        let first = self.entries.first().map_or(0, |entry| entry.number);
        first..first + self.entries.len() as u64
    }

    pub fn get(&self, number: u64) -> Option<&Arc<Entry>> {
        self.entries.get(usize::try_from(number.checked_sub(self.numbers().start)?).ok()?)
    }

    /// The place of the entry that a player asks for first.
    pub fn starting_place(&self, is_live: bool) -> usize {
        if is_live { self.entries.len().saturating_sub(LIVE_START) } else { 0 }
    }

    pub fn listed_end(&self) -> Time {
        self.entries.last().map_or(Time::ZERO, |last| last.listed_start + Time::from_seconds(last.segment.seconds))
    }

    /// The place of the entry that is listed at `time`, or of the nearest.
    pub fn place_at(&self, time: Time) -> usize {
        self.entries.partition_point(|entry| entry.listed_start <= time).saturating_sub(1)
    }

    /// The places of a period's entries.
    pub fn period(&self, period: u64) -> Range<usize> {
        let start = self.entries.partition_point(|entry| entry.segment.period < period);
        start..self.entries.partition_point(|entry| entry.segment.period <= period)
    }

    pub fn last_period(&self) -> u64 {
        self.entries.last().map_or(0, |entry| entry.segment.period)
    }

    fn weighed(self) -> Self {
        let text = |it: &Resource| it.uri.len() + it.encryption.as_ref().map_or(0, |it| it.key_uri.len());
        let weight = |it: &Segment| size_of::<Entry>() + text(&it.resource) + it.init.as_deref().map_or(0, text);
        Self { weight: self.entries.iter().map(|entry| weight(&entry.segment)).sum(), ..self }
    }

    fn push(&mut self, segment: Segment, base: &Arc<Url>, number: u64) {
        self.target_seconds = self.target_seconds.max(segment.seconds);
        let listed_start = self.listed_end();
        let entry = Entry { segment, base: base.clone(), number, run: self.run, listed_start, span: OnceLock::new() };
        self.entries.push(Arc::new(entry));
    }
}
