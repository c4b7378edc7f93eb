//! The clock of MPEG-TS, which has 33 bits and so wraps about once a day.

use crate::time::Time;

pub const TIMESCALE: u32 = 90_000;
pub const WRAP: i64 = 1 << 33;

/// The time that is nearest to `near`, of all those that `ticks` may stand for.
pub fn unwrapped(ticks: i64, near: i64) -> i64 {
    near + (ticks - near + WRAP / 2).rem_euclid(WRAP) - WRAP / 2
}

/// The whole number of wraps that is nearest to a duration.
pub fn whole_wraps(duration: Time) -> Time {
    Time::from_ticks(unwrapped(0, duration.ticks(TIMESCALE)), TIMESCALE)
}

/// Reads a time in a PES header.
pub fn read(bytes: &[u8; 5]) -> i64 {
    let [a, b, c, d, e] = bytes.map(i64::from);
    (a >> 1 & 7) << 30 | b << 22 | c >> 1 << 15 | d << 7 | e >> 1
}

/// Writes a time for a PES header, behind four bits that say which time it is.
pub fn write(prefix: u8, ticks: i64) -> [u8; 5] {
    let byte = |shift: u32| (ticks >> shift) as u8;
    [prefix << 4 | byte(29) & 0xe | 1, byte(22), byte(14) | 1, byte(7), byte(0) << 1 | 1]
}

/// Writes a PCR, the reading of the clock by which a player paces itself.
pub fn write_reference(ticks: i64) -> [u8; 6] {
    let [_, _, bytes @ ..] = (ticks << 15 | 0x7e00).to_be_bytes();
    bytes
}
