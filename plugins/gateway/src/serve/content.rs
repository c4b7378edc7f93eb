//! The things that a ticket's URLs lead to, and their bytes.

use crate::cache::Chunks;
use crate::cache::blob::Blob;
use crate::fault::{Fault, Result};
use crate::playback::{Playback, RENEWAL_TIME};
use crate::site::download::Download;
use crate::sniff::MediaType;
use futures_util::{StreamExt, TryStreamExt, stream};
use std::ops::Range;
use std::sync::Arc;
use tokio::time::Instant;

/// How much of a file is in memory for one response.
const CHUNK_BYTES: usize = 128 << 10;

/// The last part of a URL's path.
#[derive(Clone, Copy)]
pub enum Name {
    Playlist,
    Init { period: u64 },
    Segment { number: u64 },
    File,
}

impl Name {
    /// The name that a video's own URL ends in.
    pub fn of_video(media_type: MediaType) -> String {
        let stem = if media_type == MediaType::PLAYLIST { "index" } else { "video" };
        format!("{stem}.{}", media_type.extension)
    }

    pub fn parse(text: &str) -> Option<Self> {
        Some(match text.split_once('.')?.0 {
            "index" => Self::Playlist,
            "video" => Self::File,
            stem => match stem.strip_prefix("init-") {
                Some(period) => Self::Init { period: period.parse().ok()? },
                None => Self::Segment { number: stem.parse().ok()? },
            },
        })
    }
}

pub enum Content {
    /// A playlist or a segment.
    Ready(Blob),
    /// A file of this size, which is downloaded as it is sent.
    File(Arc<Playback>, u64),
    /// A stream without an end.
    Endless(Arc<Playback>),
}

impl Content {
    pub async fn find(playback: Arc<Playback>, name: Name) -> Result<(Self, MediaType)> {
        Ok(match name {
            Name::Playlist => {
                let text = playback.read(|video| async move { video.playlist().await }).await?;
                (Self::Ready(Blob::Memory(text.into())), MediaType::PLAYLIST)
            }
            Name::Init { period } => {
                (Self::Ready(playback.read(|video| async move { video.init(period).await }).await?), MediaType::MP4)
            }
            Name::Segment { number } => {
                let (blob, media_type) = playback.read(|video| video.segment(number)).await?;
                (Self::Ready(blob), media_type)
            }
            Name::File => {
                let describe = playback.read(|video| async move {
                    Ok((video.size(Instant::now() + RENEWAL_TIME).await?, video.media_type()))
                });
                match describe.await? {
                    (Some(size), media_type) => (Self::File(playback, size), media_type),
                    (None, media_type) => (Self::Endless(playback), media_type),
                }
            }
        })
    }

    pub fn size(&self) -> Option<u64> {
        match self {
            Self::Ready(blob) => Some(blob.size() as u64),
            Self::File(_, size) => Some(*size),
            Self::Endless(_) => None,
        }
    }

    /// The bytes of `range`, which lies within the size. A stream without an end ignores it.
    pub fn into_chunks(self, range: Range<u64>) -> Chunks {
        match self {
            Self::Ready(blob) => chunks_of(blob, range.start as usize..range.end as usize),
            Self::File(playback, _) => {
                let extents = stream::try_unfold(range, move |left| next_extent(playback.clone(), left));
                extents.try_flatten().boxed()
            }
            Self::Endless(playback) => {
                let download = async move { playback.read(|video| async move { video.download().await }).await };
                stream::once(download).map_ok(Download::into_endless).try_flatten().boxed()
            }
        }
    }
}

async fn next_extent(playback: Arc<Playback>, left: Range<u64>) -> Result<Option<(Chunks, Range<u64>)>, Fault> {
    if left.is_empty() {
        return Ok(None);
    }
    let extent = playback.read(|video| {
        let left = left.clone();
        async move { video.extent(left).await }
    });
    let (blob, range) = extent.await?;
    let left = left.start + range.len() as u64..left.end;
    Ok(Some((chunks_of(blob, range), left)))
}

fn chunks_of(blob: Blob, range: Range<usize>) -> Chunks {
    let end = range.end;
    let read = move |start: usize| {
        let blob = blob.clone();
        async move { blob.read(start..end.min(start + CHUNK_BYTES)).await }
    };
    stream::iter(range.step_by(CHUNK_BYTES)).then(read).boxed()
}
