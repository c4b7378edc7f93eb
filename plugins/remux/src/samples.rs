use crate::error::{Error, Result, ensure};
use crate::limits::MAX_SAMPLES;
use crate::time::{Span, Time, bounded, rescale};
use crate::track::Track;
use bytes::Bytes;
use std::ops::Range;

/// Where a sample lies, and its times in its track's ticks.
#[derive(Clone, Debug)]
pub(crate) struct Sample {
    /// It has passed through [`bounded`].
    pub decode: i64,
    /// How long after its decoding it is presented.
    pub offset: i32,
    pub duration: u32,
    pub is_key: bool,
    pub bytes: Range<usize>,
}

impl Sample {
    pub fn present(&self) -> i64 {
        self.decode + i64::from(self.offset)
    }

    pub fn end(&self) -> i64 {
        self.present() + i64::from(self.duration)
    }
}

pub(crate) fn push(list: &mut Vec<Sample>, sample: Sample) -> Result<()> {
    ensure(list.len() < MAX_SAMPLES, TOO_MANY)?;
    list.push(sample);
    Ok(())
}

pub(crate) const TOO_MANY: Error = Error::TooLarge("the samples of a fragment");

/// The time from one sample to the next, unless that is no duration.
pub(crate) fn step(from: i64, to: i64) -> Option<u32> {
    u32::try_from(to - from).ok().filter(|&step| step > 0)
}

/// For containers that state no durations: each sample lasts until the next, and the last as long as the one before.
pub(crate) fn infer_durations(list: &mut [Sample]) {
    let mut duration = 0;
    for place in 0..list.len() {
        duration = list.get(place + 1).and_then(|next| step(list[place].decode, next.decode)).unwrap_or(duration);
        list[place].duration = duration;
    }
}

/// A sample on its way out, with its times in the output's ticks.
pub(crate) struct Frame<'a> {
    pub track: &'a Track,
    pub decode: i64,
    pub present: i64,
    pub duration: u32,
    pub is_key: bool,
    pub data: &'a [u8],
}

/// One track's samples out of one fragment, in the order of decoding.
#[derive(Clone, Debug)]
pub struct Samples {
    track: Track,
    list: Vec<Sample>,
    data: Bytes,
    shift: Time,
}

impl Samples {
    /// Each sample must lie within `data`.
    pub(crate) fn new(track: Track, list: Vec<Sample>, data: Bytes) -> Self {
        Self { track, list, data, shift: Time::ZERO }
    }

    /// The track that they belong to.
    pub fn track(&self) -> &Track {
        &self.track
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.list.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// When they are presented, by their own times.
    pub fn span(&self) -> Option<Span> {
        let start = self.list.iter().map(Sample::present).min()?;
        let end = self.list.iter().map(Sample::end).max()?;
        Some(self.time(start)..self.time(end))
    }

    /// Keeps the sound that belongs to one segment.
    ///
    /// `listed` is this fragment's span as its index, playlist or manifest lists it, and `share` is the segment's span
    /// on the same timeline. Each sample is placed in `listed` by its distance from the first, and never outside it.
    /// So shares that tile the timeline get each sample once, and a share needs only the fragments that it overlaps,
    /// however far the listing is from the samples' own times. Those times are not changed.
    pub fn cut(mut self, listed: &Span, share: &Span) -> Self {
        let Some(span) = self.span() else { return self };
        // A listing leaves out the encoder's lead-in, which lies before zero.
        let first = span.start.max(listed.start.min(Time::ZERO));
        let mut list = std::mem::take(&mut self.list);
        list.retain(|sample| {
            let place = listed.start + (self.time(sample.present()) - first);
            share.contains(&place.min(listed.end - Time(1)).max(listed.start))
        });
        Self { list, ..self }
    }

    /// Makes them later by that much.
    pub fn shift(self, by: Time) -> Self {
        Self { shift: self.shift + by, ..self }
    }

    fn time(&self, ticks: i64) -> Time {
        Time::from_ticks(ticks, self.track.timescale) + self.shift
    }

    /// The samples in ticks of `timescale`, made `later` by that much.
    pub(crate) fn frames(&self, timescale: u32, later: Time) -> impl Iterator<Item = Frame<'_>> {
        let shift = (self.shift + later).ticks(timescale);
        let convert = move |ticks| rescale(ticks, self.track.timescale, timescale);
        self.list.iter().map(move |sample| Frame {
            track: &self.track,
            decode: bounded(convert(sample.decode) + shift),
            present: bounded(convert(sample.present()) + shift),
            duration: convert(sample.duration.into()).try_into().unwrap_or(u32::MAX),
            is_key: sample.is_key,
            data: &self.data[sample.bytes.clone()],
        })
    }
}
