//! A segmented stream that has its sound already. Segments pass unchanged, except that they are decrypted.

use super::listing::Packaging;
use super::segmented::Segmented;
use crate::cache::blob::Blob;
use crate::fault::{Fault, Result};
use crate::sniff::MediaType;
use bytes::Bytes;

pub struct RelayedStream {
    pub track: Segmented,
    pub packaging: Packaging,
}

impl RelayedStream {
    pub async fn open(track: Segmented) -> Result<Self> {
        let timeline = track.known();
        let first = &timeline.entries[timeline.starting_place(track.is_live())];
        let fetched = track.fetch(first).await?;
        let packaging = if first.segment.init.is_some() {
            checked_init(track.init(first).await?)?;
            Packaging::FRAGMENTED_MP4
        } else {
            let sniff = async { fetched.bytes().await.map(|bytes| MediaType::of(&bytes)) };
            let found = track.source.resources.with_segment_memory(sniff).await?;
            // Some sites disguise MPEG-TS behind the start of a picture file, which players skip.
            Packaging { segment_type: found.unwrap_or(MediaType::MPEG_TS), has_init: false }
        };
        Ok(Self { track, packaging })
    }

    pub async fn playlist(&self) -> Result<String> {
        Ok(self.packaging.list_timeline(&*self.track.current().await?, self.track.is_live(), 0))
    }

    pub async fn init(&self, period: u64) -> Result<Bytes> {
        let timeline = self.track.current().await?;
        let entry = timeline.entries[timeline.period(period)].last().ok_or(Fault::NotFound)?;
        checked_init(self.track.init(entry).await?)
    }

    pub async fn segment(&self, number: u64) -> Result<Blob> {
        let timeline = self.track.reaching(number).await?;
        let fetched = self.track.fetch(timeline.get(number).ok_or(Fault::NotFound)?).await?;
        if fetched.cipher.is_none() {
            return Ok(fetched.blob);
        }
        let resources = &self.track.source.resources;
        resources.with_segment_memory(async { resources.cache.hold(fetched.bytes().await?).await }).await
    }

    /// Downloads segment `number`, if it is listed.
    pub async fn prefetch(&self, number: u64) -> Result<()> {
        self.track.fetch(self.track.known().get(number).ok_or(Fault::NotFound)?).await.map(drop)
    }
}

fn checked_init(init: Bytes) -> Result<Bytes> {
    match MediaType::of(&init) {
        Some(MediaType::MP4) => Ok(init),
        _ => Err(Fault::unusable("a stream's init segment is not MP4")),
    }
}
