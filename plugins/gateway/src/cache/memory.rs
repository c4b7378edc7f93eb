//! The little that is kept when the disk cannot be used.

use super::key::Key;
use bytes::Bytes;
use lru::LruCache;

/// Enough for the segments that are read ahead of one viewer.
const CAPACITY: usize = 12 << 20;
/// What an entry costs beside its bytes.
const OVERHEAD: usize = 128;

pub struct Memory {
    entries: LruCache<Key, Bytes>,
    held: usize,
}

impl Memory {
    pub fn new() -> Self {
        Self { entries: LruCache::unbounded(), held: 0 }
    }

    pub fn get(&mut self, key: Key) -> Option<Bytes> {
        self.entries.get(&key).cloned()
    }

    pub fn put(&mut self, key: Key, bytes: Bytes) {
        self.held += bytes.len() + OVERHEAD;
        if let Some(replaced) = self.entries.put(key, bytes) {
            self.held -= replaced.len() + OVERHEAD;
        }
        while self.held > CAPACITY
            && let Some((_, evicted)) = self.entries.pop_lru()
        {
            self.held -= evicted.len() + OVERHEAD;
        }
    }
}
