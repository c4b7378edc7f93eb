//! The stored form of the answers for one source URL, which is a line for each.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// How far the clocks of nodes that share a cache may differ.
const CLOCK_SKEW: Duration = Duration::from_mins(1);

pub fn unix(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

/// One line of an entry: these fields with tabs between them. The numbers are hex, the times Unix milliseconds.
pub struct Variant<'a> {
    pub stored: u64,
    pub expires: u64,
    pub scope: u64,
    pub key: &'a str,
    pub answer: &'a str,
}

impl<'a> Variant<'a> {
    fn read(line: &'a str) -> Option<Self> {
        let mut fields = line.splitn(5, '\t');
        let mut number = || u64::from_str_radix(fields.next()?, 16).ok();
        let stored = number()?;
        let expires = number()?;
        let scope = number()?;
        Some(Self { stored, expires, scope, key: fields.next()?, answer: fields.next()? })
    }

    pub fn write(&self, entry: &mut String) {
        let Self { stored, expires, scope, key, answer } = self;
        entry.extend([&format!("{stored:x}\t{expires:x}\t{scope:x}\t"), *key, "\t", answer, "\n"]);
    }

    pub fn answers(&self, scope: u64, key: &str) -> bool {
        self.scope == scope && self.key == key
    }
}

/// An answer stored in the future is stale too: the clock has been set back, by an unknown amount.
pub fn fresh_variants(entry: &str) -> impl Iterator<Item = Variant<'_>> {
    let now = SystemTime::now();
    let latest_start = unix(now + CLOCK_SKEW);
    let now = unix(now);
    entry
        .lines()
        .filter_map(Variant::read)
        .filter(move |variant| variant.stored <= latest_start && now < variant.expires)
}
