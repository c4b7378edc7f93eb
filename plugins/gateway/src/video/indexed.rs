//! A track in one file with an index: fragmented MP4 or WebM.

use super::source::{Fetched, Source};
use crate::cache::blob::Blob;
use crate::fault::{Fault, Result};
use crate::site::download::Download;
use bytes::Bytes;
use meshdog_remux::{Fragment, Index, IndexReader, Kind};
use std::ops::Range;
use std::sync::Arc;

#[derive(Clone)]
pub struct Indexed {
    pub source: Source,
    pub index: Arc<Index>,
    size: u64,
}

impl Indexed {
    pub async fn open(mut source: Source, kind: Kind) -> Result<Self> {
        let mut reader = IndexReader::new(kind);
        let track = loop {
            let wanted = reader.wanted();
            let mut download = Download::part(&source.site, source.site.url.clone(), wanted);
            let bytes = download.read(usize::MAX).await?;
            let size = download.size.filter(|_| download.has_ranges);
            let size = size.ok_or_else(|| Fault::unusable("the site serves no ranges of a track"))?;
            source.key = source.key.with(&bytes).with_number(size);
            if let Some(index) = reader.feed(&bytes, size)? {
                break Self { source, index: Arc::new(index), size };
            }
        };
        // Some sites serve the start of a file to anyone, and refuse the rest.
        track.read(track.size.saturating_sub(1)..track.size).await?;
        Ok(track)
    }

    /// A few bytes of the file, past the cache.
    pub async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.download(range).read(usize::MAX).await
    }

    pub async fn fragment(&self, place: usize) -> Result<Blob> {
        let range = self.index.fragments().get(place).ok_or(Fault::NotFound)?.bytes.clone();
        let track = self.clone();
        let download = move || track.download(range.clone()).into_media();
        self.source.cached(self.source.key.with_number(place as u64), download).await
    }

    pub async fn fetch(&self, place: usize) -> Result<Fetched> {
        let index = self.index.clone();
        let demux = Box::new(move |bytes| index.samples(place, bytes));
        Ok(Fetched { blob: self.fragment(place).await?, cipher: None, demux })
    }

    /// Roughly how much memory it holds.
    pub fn weight(&self) -> usize {
        size_of_val::<[Fragment]>(self.index.fragments())
    }

    fn download(&self, range: Range<u64>) -> Download {
        Download::part(&self.source.site, self.source.site.url.clone(), range).expecting(self.size)
    }
}
