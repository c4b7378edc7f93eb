use lru::LruCache;
use meshdog_core::{Cache, Result, Store, Usage, async_trait, lock};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

/// About what the map and the allocator spend on an entry.
const OVERHEAD_BYTES: usize = 128;

/// A cache of bounded size that forgets the least recently used.
pub struct MemoryCache {
    max_bytes: usize,
    held: Mutex<Held>,
}

struct Held {
    entries: LruCache<Arc<str>, Entry>,
    bytes: usize,
}

impl Default for Held {
    fn default() -> Self {
        Self { entries: LruCache::unbounded(), bytes: 0 }
    }
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub key: Arc<str>,
    pub value: Arc<str>,
    pub expires: SystemTime,
}

impl Entry {
    fn bytes(&self) -> usize {
        self.key.len() + self.value.len() + OVERHEAD_BYTES
    }
}

impl MemoryCache {
    /// An empty cache. No one entry may take more than a quarter of it.
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, held: Mutex::default() }
    }

    pub(crate) fn read(&self, key: &str) -> Option<Arc<str>> {
        let mut held = lock(&self.held);
        held.entries.get(key).filter(|entry| SystemTime::now() < entry.expires).map(|entry| entry.value.clone())
    }

    pub(crate) fn insert(&self, entry: Entry) {
        if entry.bytes() > self.max_bytes / 4 {
            self.forget(&entry.key);
            return;
        }
        let held = &mut *lock(&self.held);
        held.bytes += entry.bytes();
        held.bytes -= held.entries.put(entry.key.clone(), entry).map_or(0, |replaced| replaced.bytes());
        while held.bytes > self.max_bytes
            && let Some((_, oldest)) = held.entries.pop_lru()
        {
            held.bytes -= oldest.bytes();
        }
    }

    /// Returns whether it was there.
    pub(crate) fn forget(&self, key: &str) -> bool {
        let held = &mut *lock(&self.held);
        held.entries.pop(key).inspect(|entry| held.bytes -= entry.bytes()).is_some()
    }

    /// What has not expired, least recently used first.
    pub(crate) fn entries(&self) -> Vec<Entry> {
        let now = SystemTime::now();
        lock(&self.held)
            .entries
            .iter()
            .rev()
            .map(|(_, entry)| entry)
            .filter(|entry| now < entry.expires)
            .cloned()
            .collect()
    }
}

#[async_trait]
impl Cache for MemoryCache {
    async fn get(&self, key: &str) -> Option<Arc<str>> {
        self.read(key)
    }

    async fn put(&self, key: &str, value: Arc<str>, expires: SystemTime) {
        self.insert(Entry { key: key.into(), value, expires });
    }

    async fn remove(&self, key: &str) {
        self.forget(key);
    }

    fn store(&self) -> Option<&dyn Store> {
        Some(self)
    }
}

#[async_trait]
impl Store for MemoryCache {
    async fn usage(&self) -> Result<Usage> {
        let entries = self.entries();
        let bytes = entries.iter().map(|entry| (entry.key.len() + entry.value.len()) as u64).sum();
        Ok(Usage { entries: entries.len() as u64, bytes: Some(bytes), place: "memory".into() })
    }

    async fn clear(&self) -> Result<()> {
        *lock(&self.held) = Held::default();
        Ok(())
    }
}
