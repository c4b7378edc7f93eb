use std::ops::{Add, Range, Sub};

/// A time or a duration, in nanoseconds. Its arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

/// A stretch of time, without its end.
pub type Span = Range<Time>;

const NANOSECONDS: u32 = 1_000_000_000;

/// Counts of ticks are kept within this, so that a sum of three cannot overflow.
const MAX_TICKS: i128 = 1 << 61;

impl Time {
    /// The start of a timeline.
    pub const ZERO: Self = Self(0);
    /// Before everything.
    pub const MIN: Self = Self(i64::MIN);
    /// After everything.
    pub const MAX: Self = Self(i64::MAX);

    /// The nearest time to that many seconds.
    pub fn from_seconds(seconds: f64) -> Self {
        Self((seconds * f64::from(NANOSECONDS)).round() as i64)
    }

    /// The time in seconds.
    pub fn seconds(self) -> f64 {
        self.0 as f64 / f64::from(NANOSECONDS)
    }

    /// The nearest time to `ticks` of a clock that ticks `timescale` times a second.
    pub fn from_ticks(ticks: i64, timescale: u32) -> Self {
        Self(rescale(ticks, timescale, NANOSECONDS))
    }

    pub(crate) fn ticks(self, timescale: u32) -> i64 {
        rescale(self.0, NANOSECONDS, timescale)
    }
}

impl Add for Time {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Time {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

pub(crate) fn bounded(ticks: impl Into<i128>) -> i64 {
    ticks.into().clamp(-MAX_TICKS, MAX_TICKS) as i64
}

/// Converts between timescales, to the nearest tick.
pub(crate) fn rescale(ticks: i64, from: u32, to: u32) -> i64 {
    if from == to {
        return bounded(ticks);
    }
    let from = i128::from(from.max(1));
    bounded((i128::from(ticks) * i128::from(to) + from / 2).div_euclid(from))
}

/// The time of a sample of sound in a container that rounds its times: right after the sample before, unless the stated
/// time is over 3 ms from there.
pub(crate) fn unrounded(stated: i64, expected: Option<i64>, timescale: u32) -> i64 {
    expected.filter(|expected| expected.abs_diff(stated) <= u64::from(timescale) * 3 / 1000).unwrap_or(stated)
}
