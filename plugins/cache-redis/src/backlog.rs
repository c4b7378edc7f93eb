//! The writes that Redis has not confirmed. They outlast an outage, so that nothing replaced or removed comes back.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

const MAX_WRITES: usize = 8192;
const MAX_VALUE_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub struct Entry {
    pub value: Arc<str>,
    pub expires: SystemTime,
    put_at: u128,
}

impl Entry {
    pub fn new(value: Arc<str>, expires: SystemTime) -> Self {
        Self { value, expires, put_at: unix_micros() }
    }

    /// What Redis holds: when it was put, a space, and the value.
    pub fn stored(&self) -> String {
        format!("{} {}", self.put_at, self.value)
    }
}

#[derive(Clone)]
pub struct Write {
    pub name: String,
    /// `None` removes the key.
    pub entry: Option<Entry>,
    serial: u64,
}

#[derive(Default)]
pub struct Backlog {
    /// The latest write to each key.
    writes: HashMap<String, Write>,
    value_bytes: usize,
    serial: u64,
    /// When a write was last dropped for lack of room. Any value from before then may be the one it replaced.
    overflowed_at: u128,
}

impl Backlog {
    /// What is owed to the key, if anything.
    pub fn get(&self, name: &str) -> Option<Option<&Entry>> {
        self.writes.get(name).map(|write| write.entry.as_ref())
    }

    /// The value in what Redis returned, unless that is not ours or may be stale.
    pub fn value_in<'a>(&self, stored: &'a [u8]) -> Option<&'a str> {
        let (put_at, value) = str::from_utf8(stored).ok()?.split_once(' ')?;
        (put_at.parse::<u128>().ok()? > self.overflowed_at).then_some(value)
    }

    pub fn push(&mut self, name: String, entry: Option<Entry>) {
        self.forget(&name);
        if self.writes.len() >= MAX_WRITES {
            self.overflowed_at = unix_micros();
            return;
        }
        // A value that does not fit still removes the one that it replaces.
        let entry = entry.filter(|entry| self.value_bytes + entry.value.len() <= MAX_VALUE_BYTES);
        self.value_bytes += entry.as_ref().map_or(0, |entry| entry.value.len());
        self.serial += 1;
        self.writes.insert(name.clone(), Write { name, entry, serial: self.serial });
    }

    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    /// The oldest `count` writes. They stay until they are confirmed.
    pub fn batch(&self, count: usize) -> Vec<Write> {
        let mut writes: Vec<_> = self.writes.values().collect();
        if writes.len() > count {
            writes.select_nth_unstable_by_key(count, |write| write.serial);
        }
        writes.into_iter().take(count).cloned().collect()
    }

    pub fn confirm(&mut self, batch: &[Write]) {
        for write in batch {
            if self.writes.get(&write.name).is_some_and(|latest| latest.serial == write.serial) {
                self.forget(&write.name);
            }
        }
    }

    fn forget(&mut self, name: &str) {
        let entry = self.writes.remove(name).and_then(|write| write.entry);
        self.value_bytes -= entry.map_or(0, |entry| entry.value.len());
    }
}

fn unix_micros() -> u128 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_micros())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(value: &str) -> Entry {
        Entry::new(value.into(), SystemTime::now())
    }

    #[test]
    fn a_write_made_during_a_batch_outlives_its_confirmation() {
        let mut backlog = Backlog::default();
        backlog.push("a".into(), Some(entry("old")));
        let batch = backlog.batch(10);
        backlog.push("a".into(), None);
        backlog.confirm(&batch);
        assert!(matches!(backlog.get("a"), Some(None)));
        backlog.confirm(&backlog.batch(10));
        assert!(backlog.is_empty() && backlog.value_bytes == 0);
    }

    #[test]
    fn values_past_the_bound_become_removals() {
        let mut backlog = Backlog::default();
        backlog.push("a".into(), Some(entry(&"x".repeat(MAX_VALUE_BYTES))));
        backlog.push("b".into(), Some(entry("y")));
        assert!(matches!((backlog.get("a"), backlog.get("b")), (Some(Some(_)), Some(None))));
    }

    #[test]
    fn a_dropped_write_makes_older_values_misses() {
        let mut backlog = Backlog::default();
        let stored = entry("old").stored();
        (0..MAX_WRITES).for_each(|name| backlog.push(name.to_string(), None));
        assert_eq!(backlog.value_in(stored.as_bytes()), Some("old"));
        backlog.push("one too many".into(), None);
        assert_eq!(backlog.writes.len(), MAX_WRITES);
        assert_eq!(backlog.value_in(stored.as_bytes()), None);
    }
}
