//! Finds the segments of sound that play during one segment of the picture.
//!
//! The listed durations give only a first guess, since they are rounded and two playlists drift apart. The samples'
//! own times decide, so every node cuts the sound at the same place.

use super::segmented::{RELOAD_INTERVAL, Segmented};
use super::timeline::{Entry, Timeline};
use crate::fault::{Fault, Result};
use meshdog_remux::{Span, Time};
use std::ops::Range;
use std::sync::Arc;

/// MPEG-TS counts 90,000 ticks a second in 33 bits.
const TS_WRAP: Time = Time(((1_i128 << 33) * 1_000_000_000 / 90_000) as i64);
/// The end of a segment is reckoned from its last sample's length, which may be off by a rounding.
const ROUNDING: Time = Time(2_000_000);
const MOST_JUMPS: usize = 6;
/// The most segments of sound that are read for one of the picture.
pub const MOST_SEGMENTS: usize = 128;
/// How many reloads live sound has to catch up with the picture.
const MOST_RELOADS: usize = 8;

/// One segment of the picture, as the search needs it.
pub struct Wanted {
    /// The times whose sound belongs to it. It is open at the ends of a period.
    pub share: Span,
    /// The time of its first frame.
    pub start: Time,
    /// Where the listed durations put it, on the sound's timeline.
    pub listed_start: Time,
    /// Its period, if the sound has the same discontinuities.
    pub period: Option<u64>,
}

/// A segment of sound, with its span on the picture's clock.
pub struct Found {
    pub entry: Arc<Entry>,
    pub span: Span,
}

/// `shift` is added to the sound's times.
pub async fn find(sound: &Segmented, shift: Time, wanted: &Wanted) -> Result<Vec<Found>> {
    let mut timeline = sound.known();
    let mut reloads = 0;
    loop {
        let places = wanted.period.map_or(0..timeline.entries.len(), |period| timeline.period(period));
        let may_grow = !timeline.has_ended && places.end == timeline.entries.len();
        let found = Search { sound, timeline: &timeline, places, shift, wanted }.run().await?;
        let is_covered = found.last().is_some_and(|last| covers(&last.span, &wanted.share));
        if is_covered || !may_grow || reloads == MOST_RELOADS {
            return Ok(found);
        }
        if reloads > 0 {
            tokio::time::sleep(RELOAD_INTERVAL).await;
        }
        timeline = sound.current().await?;
        reloads += 1;
    }
}

/// `time`, moved by whole wraps of the MPEG-TS clock to be nearest to `reference`.
pub fn unwrapped(time: Time, reference: Time) -> Time {
    let wraps = ((reference - time).seconds() / TS_WRAP.seconds()).round() as i64;
    time + Time(wraps.saturating_mul(TS_WRAP.0))
}

fn covers(span: &Span, share: &Span) -> bool {
    span.end - ROUNDING >= share.end
}

struct Search<'a> {
    sound: &'a Segmented,
    timeline: &'a Timeline,
    places: Range<usize>,
    shift: Time,
    wanted: &'a Wanted,
}

impl Search<'_> {
    async fn run(&self) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        if self.places.is_empty() {
            return Ok(found);
        }
        for place in (self.first_place().await?..self.places.end).take(MOST_SEGMENTS) {
            let Some(span) = self.span(place).await? else { continue };
            let is_last = covers(&span, &self.wanted.share);
            found.push(Found { entry: self.timeline.entries[place].clone(), span });
            if is_last {
                break;
            }
        }
        Ok(found)
    }

    /// The last segment that starts no later than the share does, or else the period's first.
    async fn first_place(&self) -> Result<usize> {
        let Wanted { share, start, listed_start, .. } = self.wanted;
        if share.start == Time::MIN {
            return Ok(self.places.start);
        }
        let mut place = self.nearest(self.timeline.place_at(*listed_start));
        for _ in 0..MOST_JUMPS {
            let Some(span) = self.span(place).await?.filter(|span| !span.contains(start)) else { break };
            let segments_away = ((*start - span.start).seconds() / (span.end - span.start).seconds()).floor();
            place = self.nearest(place.saturating_add_signed(segments_away as isize));
        }
        for place in (self.places.start..=place).rev().take(MOST_SEGMENTS) {
            if place == self.places.start || self.span(place).await?.is_some_and(|span| span.start <= share.start) {
                return Ok(place);
            }
        }
        Err(Fault::unusable("the times of the sound do not match those of the picture"))
    }

    fn nearest(&self, place: usize) -> usize {
        place.clamp(self.places.start, self.places.end - 1)
    }

    async fn span(&self, place: usize) -> Result<Option<Span>> {
        let span = self.sound.span(&self.timeline.entries[place]).await?;
        Ok(span.map(|span| {
            let start = unwrapped(span.start + self.shift, self.wanted.start);
            start..start + (span.end - span.start)
        }))
    }
}
