//! One file, passed on as it is.
//!
//! It is cached in blocks, but read as a player would read it: through one open request, which waits between blocks.
//! The request that checked the file is the one that plays it, so a link that works only once is not spent.

use super::source::Source;
use crate::cache::blob::Blob;
use crate::fault::{Fault, Result};
use crate::site::download::{Download, TO_THE_END};
use crate::sniff::{MediaType, SNIFFED_BYTES};
use bytes::Bytes;
use futures_util::stream;
use meshdog_core::lock;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::OnceCell;
use tokio::time::Instant;

const BLOCK_BYTES: u64 = 256 << 10;
/// How much of a file tells it from others of its size.
const SAMPLE_BYTES: usize = 64 << 10;
/// Reading through this much is about as quick as a new request.
const SHORT_SKIP: u64 = 4 * BLOCK_BYTES;
/// A link that is refused this soon after it worked is one that works only once.
const TOO_SOON_TO_EXPIRE: Duration = Duration::from_secs(30);
const MOST_WAITING: usize = 3;
const LONGEST_WAIT: Duration = Duration::from_mins(5);
/// What a stream without an end has sent is stale after this.
const LONGEST_WAIT_WITHOUT_END: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct RelayedFile {
    pub source: Source,
    /// `None` for a stream without an end, such as a radio station's.
    pub size: Option<u64>,
    pub media_type: MediaType,
    progress: Arc<Progress>,
    waiting: Arc<Mutex<VecDeque<(Instant, Download)>>>,
}

struct Progress {
    opened_at: Instant,
    /// The site serves no ranges, or no second request.
    is_in_order_only: AtomicBool,
    blocks_in_order: AtomicU64,
}

impl RelayedFile {
    pub async fn open(mut source: Source) -> Result<Self> {
        let mut download = Download::part(&source.site, source.site.url.clone(), 0..TO_THE_END);
        let media_type = MediaType::of(&download.peek(SNIFFED_BYTES).await?);
        let media_type = media_type.ok_or_else(|| Fault::Denied("the site sent something that is not media".into()))?;
        let size = download.size;
        if let Some(size) = size {
            source.key = source.key.with(download.peek(SAMPLE_BYTES).await?).with_number(size);
        }
        let progress = Progress {
            opened_at: Instant::now(),
            is_in_order_only: AtomicBool::new(!download.has_ranges),
            blocks_in_order: AtomicU64::new(0),
        };
        let file = Self { source, size, media_type, progress: Arc::new(progress), waiting: Arc::default() };
        file.keep_waiting(download);
        Ok(file)
    }

    /// The first bytes of `range`, as part of a blob.
    pub async fn extent(&self, range: Range<u64>) -> Result<(Blob, Range<usize>)> {
        let number = range.start / BLOCK_BYTES;
        let block = self.block(number).await?;
        let start = number * BLOCK_BYTES;
        let end = (range.end - start).min(BLOCK_BYTES);
        if range.end > start + BLOCK_BYTES {
            self.read_ahead(number + 1);
        }
        Ok((block, (range.start - start) as usize..end as usize))
    }

    /// For a stream without an end: a download for one player alone.
    pub async fn download(&self) -> Result<Download> {
        self.release_idle();
        let waiting = lock(&self.waiting).pop_back();
        match waiting {
            Some((_, download)) => Ok(download),
            None => Box::pin(async { Self::open(self.source.clone()).await?.download().await }).await,
        }
    }

    pub fn read_ahead(&self, number: u64) {
        let file = self.clone();
        self.source.resources.read_ahead(async move { file.block(number).await });
    }

    /// Closes the requests that no player has come back to.
    pub fn release_idle(&self) {
        let longest = if self.size.is_some() { LONGEST_WAIT } else { LONGEST_WAIT_WITHOUT_END };
        lock(&self.waiting).retain(|(since, _)| since.elapsed() < longest);
    }

    /// Roughly how much memory it holds.
    pub fn weight(&self) -> usize {
        lock(&self.waiting).len() * BLOCK_BYTES as usize
    }

    async fn block(&self, number: u64) -> Result<Blob> {
        let Progress { is_in_order_only, blocks_in_order, opened_at } = &*self.progress;
        if !is_in_order_only.load(Relaxed) {
            match self.one_block(number).await {
                Err(Fault::Denied(_)) if opened_at.elapsed() < TOO_SOON_TO_EXPIRE => {
                    is_in_order_only.store(true, Relaxed)
                }
                result => return result,
            }
        }
        // What lies before the block cannot be asked for later, so it is cached on the way.
        for earlier in blocks_in_order.load(Relaxed)..number {
            self.one_block(earlier).await?;
            blocks_in_order.fetch_max(earlier + 1, Relaxed);
        }
        self.one_block(number).await
    }

    async fn one_block(&self, number: u64) -> Result<Blob> {
        let size = self.size.filter(|&size| number * BLOCK_BYTES < size).ok_or(Fault::NotFound)?;
        let file = self.clone();
        // The cache asks again if the disk fails, and the open request has moved on by then.
        let read = Arc::new(OnceCell::new());
        let download = move || {
            let file = file.clone();
            let read = read.clone();
            let block = async move { read.get_or_try_init(|| file.read(number * BLOCK_BYTES, size)).await.cloned() };
            Box::pin(stream::once(block)) as _
        };
        self.source.cached(self.source.key.with_number(number), download).await
    }

    async fn read(&self, start: u64, size: u64) -> Result<Bytes> {
        let site = &self.source.site;
        let longest_skip = if self.progress.is_in_order_only.load(Relaxed) { size } else { SHORT_SKIP };
        let new = || Download::part(site, site.url.clone(), start..size).expecting(size);
        let mut download = self.take_waiting(start, longest_skip).unwrap_or_else(new);
        while download.position() < start {
            let skipped = (start - download.position()).min(BLOCK_BYTES) as usize;
            download.next(skipped).await?.ok_or(Fault::Changed)?;
        }
        let block = download.read(BLOCK_BYTES as usize).await?;
        if Some(download.position()) < self.size {
            self.keep_waiting(download);
        }
        Ok(block)
    }

    /// The open request that is nearest before `position`.
    fn take_waiting(&self, position: u64, longest_skip: u64) -> Option<Download> {
        let mut waiting = lock(&self.waiting);
        let skips = waiting.iter().map(|(_, download)| position.checked_sub(download.position()));
        let (skip, place) = skips.zip(0..).filter_map(|(skip, place)| Some((skip?, place))).min()?;
        (skip <= longest_skip).then(|| waiting.remove(place))?.map(|(_, download)| download)
    }

    fn keep_waiting(&self, download: Download) {
        let mut waiting = lock(&self.waiting);
        if waiting.len() == MOST_WAITING {
            waiting.pop_front();
        }
        waiting.push_back((Instant::now(), download));
    }
}
