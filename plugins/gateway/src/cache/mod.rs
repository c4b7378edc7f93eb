//! Downloads each piece of media once, for all viewers.
//!
//! Downloads go straight to disk, so that neither a slow site nor a slow player holds much memory.

pub mod blob;
pub mod disk;
mod fast_lane;
pub mod key;
mod memory;
mod page_cache;
#[cfg(test)]
mod tests;

use crate::fault::{Fault, Result};
use crate::metrics::Metrics;
use blob::Blob;
use bytes::Bytes;
use disk::{Disk, Draft};
use fast_lane::FastLane;
use futures_util::future::{BoxFuture, Shared, WeakShared};
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, TryStreamExt, stream};
use key::Key;
use lru::LruCache;
use memory::Memory;
use meshdog_core::{lock, tracing};
use std::collections::HashMap;
use std::io;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout};

/// How many bytes are gathered for one write.
const BATCH_BYTES: usize = 256 << 10;
/// How long the disk is left alone after a failed write.
const DISK_RETRY: Duration = Duration::from_secs(30);
const DOWNLOADS_TO_MEMORY: usize = 3;
/// A site that drips bytes holds its place for no longer than this.
const LONGEST_DOWNLOAD: Duration = Duration::from_mins(2);
/// How much memory finished segments may hold while players read them.
const OUTPUT_BYTES: usize = 8 << 20;
/// A piece is often read several times in a row, so a few stay open for a moment and are not checked each time.
const MOST_OPEN_FILES: u64 = 32;
/// An open file keeps its space after it has been evicted, so a small cache keeps fewer open.
const CAPACITY_PER_OPEN_FILE: u64 = 32 << 20;
const OPEN_FOR: Duration = Duration::from_secs(15);

/// The bytes of one download.
pub type Chunks = BoxStream<'static, Result<Bytes>>;
type Download = dyn Fn() -> Chunks + Send + Sync;
/// A failure comes with the visit that met it.
type Lookup = BoxFuture<'static, Result<Blob, (u64, Fault)>>;

pub struct Cache {
    disk: Option<Arc<Disk>>,
    disk_failed_at: Mutex<Option<Instant>>,
    memory: Mutex<Memory>,
    /// Files that have just been written or checked, and when.
    open_files: Mutex<LruCache<Key, (Instant, Blob)>>,
    lookups: Mutex<HashMap<Key, WeakShared<Lookup>>>,
    downloads: Semaphore,
    fast_lane: FastLane,
    downloads_to_memory: Semaphore,
    output: Arc<Semaphore>,
    metrics: Metrics,
}

impl Cache {
    pub fn new(disk: Option<Disk>, downloads: usize, metrics: Metrics) -> Self {
        let open_files = disk.as_ref().map_or(0, |disk| disk.capacity / CAPACITY_PER_OPEN_FILE).min(MOST_OPEN_FILES);
        Self {
            disk: disk.map(Arc::new),
            disk_failed_at: Mutex::default(),
            memory: Mutex::new(Memory::new()),
            open_files: Mutex::new(LruCache::new(NonZeroUsize::new(open_files as usize).unwrap_or(NonZeroUsize::MIN))),
            lookups: Mutex::default(),
            downloads: Semaphore::new(downloads),
            fast_lane: FastLane::new(),
            downloads_to_memory: Semaphore::new(DOWNLOADS_TO_MEMORY),
            output: Arc::new(Semaphore::new(OUTPUT_BYTES)),
            metrics,
        }
    }

    /// The bytes of `key`, from `download` if they are not held. `download` is called again if the disk fails, and
    /// must not use the cache.
    ///
    /// Callers share one download, which ends with the last of them. They share its failure only if they name the same
    /// `visit` to the site, since a later visit has fresh URLs.
    pub async fn get(
        self: &Arc<Self>,
        key: Key,
        visit: u64,
        download: impl Fn() -> Chunks + Send + Sync + 'static,
    ) -> Result<Blob> {
        let download = Arc::new(download);
        loop {
            let (failed_visit, fault) = match self.join_lookup(key, visit, download.clone()).await {
                Ok(blob) => return Ok(blob),
                Err(failure) => failure,
            };
            if failed_visit == visit {
                return Err(fault);
            }
        }
    }

    /// Holds a finished segment while a player reads it: in memory if there is room, else in a file.
    pub async fn hold(&self, bytes: Bytes) -> Result<Blob> {
        let weight = bytes.len().min(OUTPUT_BYTES) as u32;
        let permit = match self.output.clone().try_acquire_many_owned(weight) {
            Ok(permit) => permit,
            Err(_) => {
                let chunks = Box::pin(stream::iter([Ok(bytes.clone())]));
                if let Some(blob) = self.write(Key::default(), chunks, |_, draft| Ok(draft.into_blob())).await? {
                    return Ok(blob);
                }
                self.output.clone().acquire_many_owned(weight).await.expect("it is never closed")
            }
        };
        Ok(Blob::Memory(Bytes::from_owner(Output { bytes, _permit: permit })))
    }

    /// Closes its files, whose space an eviction cannot free while they are open.
    pub fn close_files(&self) {
        lock(&self.open_files).clear();
    }

    /// Forgets what it holds beside the files in its folder.
    pub fn forget(&self) {
        self.close_files();
        *lock(&self.memory) = Memory::new();
    }

    fn join_lookup(self: &Arc<Self>, key: Key, visit: u64, download: Arc<Download>) -> Shared<Lookup> {
        let mut lookups = lock(&self.lookups);
        if let Some(lookup) = lookups.get(&key).and_then(WeakShared::upgrade).filter(|it| it.peek().is_none()) {
            return lookup;
        }
        let cache = self.clone();
        let lookup = async move { cache.look_up(key, &*download).await.map_err(|fault| (visit, fault)) };
        let lookup = lookup.boxed().shared();
        if lookups.len() == lookups.capacity() {
            lookups.retain(|_, lookup| lookup.upgrade().is_some());
        }
        lookups.extend(lookup.downgrade().map(|lookup| (key, lookup)));
        lookup
    }

    async fn look_up(&self, key: Key, download: &Download) -> Result<Blob> {
        if let Some(blob) = self.find(key).await? {
            self.metrics.cache_hits.inc();
            return Ok(blob);
        }
        self.metrics.cache_misses.inc();
        let _permit = self.downloads.acquire().await;
        let store = async {
            if let Some(blob) = self.write(key, self.fast_lane.enter(download()).await, Disk::commit).await? {
                lock(&self.open_files).put(key, (Instant::now(), blob.clone()));
                return Ok(blob);
            }
            let _permit = self.downloads_to_memory.acquire().await;
            let bytes = Bytes::from(download().try_collect::<Vec<_>>().await?.concat());
            lock(&self.memory).put(key, bytes.clone());
            Ok(Blob::Memory(bytes))
        };
        timeout(LONGEST_DOWNLOAD, store).await.map_err(|_| Fault::Transient("the site is too slow".into()))?
    }

    async fn find(&self, key: Key) -> Result<Option<Blob>> {
        if let Some(bytes) = lock(&self.memory).get(key) {
            return Ok(Some(Blob::Memory(bytes)));
        }
        if let Some((_, blob)) = lock(&self.open_files).get(&key).filter(|(since, _)| since.elapsed() < OPEN_FOR) {
            return Ok(Some(blob.clone()));
        }
        let Some(disk) = self.disk.clone() else { return Ok(None) };
        let found = spawn_blocking(move || disk.open(key)).await?;
        Ok(found.inspect(|blob| drop(lock(&self.open_files).put(key, (Instant::now(), blob.clone())))))
    }

    /// `None` if the disk cannot take it.
    async fn write(
        &self,
        key: Key,
        mut chunks: Chunks,
        finish: fn(&Disk, Draft) -> io::Result<Blob>,
    ) -> Result<Option<Blob>> {
        let has_just_failed = lock(&self.disk_failed_at).is_some_and(|at| at.elapsed() < DISK_RETRY);
        let Some(disk) = self.disk.as_ref().filter(|_| !has_just_failed) else { return Ok(None) };
        let mut draft = None;
        let error = loop {
            let (batch, is_last) = gather(&mut chunks).await?;
            let earlier = draft.take();
            let disk = disk.clone();
            let append = move |disk: &Disk| {
                let mut draft = earlier.map_or_else(|| disk.draft(key), Ok)?;
                batch.iter().try_for_each(|chunk| draft.append(chunk)).map(|()| draft)
            };
            if is_last {
                match spawn_blocking(move || finish(&disk, append(&disk)?)).await? {
                    Ok(blob) => return Ok(Some(blob)),
                    Err(error) => break error,
                }
            }
            match spawn_blocking(move || append(&disk)).await? {
                Ok(longer) => draft = Some(longer),
                Err(error) => break error,
            }
        };
        self.note_disk_failure(disk.clone(), &error);
        Ok(None)
    }

    fn note_disk_failure(&self, disk: Arc<Disk>, error: &io::Error) {
        self.metrics.cache_write_failures.inc();
        let earlier = lock(&self.disk_failed_at).replace(Instant::now());
        if earlier.is_none() {
            let folder = disk.folder.display();
            tracing::warn!(
                "[gateway] cannot write to {folder}: {error}. Videos play on, but are downloaded each time."
            );
        }
        // Other programs need the space more.
        let is_full = matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
        if is_full && earlier.is_none_or(|at| at.elapsed() >= DISK_RETRY) {
            self.close_files();
            spawn_blocking(move || disk.trim(|held| held / 2));
        }
    }
}

/// The next chunks, and whether they are the last.
async fn gather(chunks: &mut Chunks) -> Result<(Vec<Bytes>, bool)> {
    let mut batch = Vec::new();
    let mut size = 0;
    while size <= BATCH_BYTES {
        let Some(chunk) = chunks.try_next().await? else { return Ok((batch, true)) };
        size += chunk.len();
        batch.push(chunk);
    }
    Ok((batch, false))
}

/// Bytes that count against [`OUTPUT_BYTES`] until their last part has been sent.
struct Output {
    bytes: Bytes,
    _permit: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Output {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
