//! A video as a player reads it, made from one set of a site's URLs.

mod indexed;
mod joined_file;
mod joined_stream;
mod listing;
pub mod open;
mod relayed_file;
mod relayed_stream;
mod segmented;
mod sound;
mod source;
mod timeline;

use crate::cache::blob::Blob;
use crate::fault::{Fault, Result};
use crate::site::download::Download;
use crate::sniff::MediaType;
use joined_file::JoinedFile;
use joined_stream::JoinedStream;
use meshdog_remux::Kind;
use relayed_file::RelayedFile;
use relayed_stream::RelayedStream;
use source::Source;
use std::ops::Range;
use std::sync::Arc;
use tokio::time::Instant;

/// How many segments are downloaded ahead of a player.
const SEGMENTS_AHEAD: u64 = 2;

/// Asking a stream for what only a file has, or the reverse, is [`Fault::NotFound`].
pub enum Video {
    JoinedStream(JoinedStream),
    RelayedStream(Box<RelayedStream>),
    JoinedFile(JoinedFile),
    RelayedFile(RelayedFile),
}

impl Video {
    /// What its URL leads to: a playlist, or a kind of file.
    pub fn media_type(&self) -> MediaType {
        match self {
            Self::JoinedStream(_) | Self::RelayedStream(_) => MediaType::PLAYLIST,
            Self::JoinedFile(_) => MediaType::MP4,
            Self::RelayedFile(file) => file.media_type,
        }
    }

    pub fn is_live(&self) -> bool {
        match self {
            Self::JoinedStream(stream) => stream.picture.is_live(),
            Self::RelayedStream(stream) => stream.track.is_live(),
            Self::JoinedFile(_) | Self::RelayedFile(_) => false,
        }
    }

    /// It is the same for each opening of the same media, whatever the site's URLs are.
    pub fn fingerprint(&self) -> u64 {
        let (main, sound) = self.sources();
        sound.map_or(main.key, |sound| main.key.with(sound.key)).short()
    }

    /// Roughly how much memory it holds, beside what any video does.
    pub fn weight(&self) -> usize {
        match self {
            Self::JoinedStream(stream) => stream.picture.weight() + stream.sound.weight(),
            Self::RelayedStream(stream) => stream.track.known().weight,
            Self::JoinedFile(file) => file.weight(),
            Self::RelayedFile(file) => file.weight(),
        }
    }

    /// Takes over what an earlier opening of the same media has worked out.
    pub fn inherit(&mut self, earlier: &Self) {
        if let (Self::JoinedFile(file), Self::JoinedFile(earlier)) = (self, earlier) {
            file.layout = earlier.layout.clone();
        }
    }

    pub fn release_idle(&self) {
        if let Self::RelayedFile(file) = self {
            file.release_idle();
        }
    }

    /// Begins to download what a player will ask for first.
    pub fn read_start(self: &Arc<Self>) {
        match &**self {
            Self::JoinedFile(file) => [Kind::Picture, Kind::Sound].into_iter().for_each(|it| file.read_ahead(it, 0)),
            Self::RelayedFile(file) => file.read_ahead(0),
            _ if self.is_live() => {}
            _ => self.read_ahead(0),
        }
    }

    pub async fn playlist(&self) -> Result<String> {
        match self {
            Self::JoinedStream(stream) => stream.playlist().await,
            Self::RelayedStream(stream) => stream.playlist().await,
            _ => Err(Fault::NotFound),
        }
    }

    pub async fn init(&self, period: u64) -> Result<Blob> {
        match self {
            Self::JoinedStream(stream) => Ok(Blob::Memory(stream.init(period).await?.into())),
            Self::RelayedStream(stream) => Ok(Blob::Memory(stream.init(period).await?)),
            _ => Err(Fault::NotFound),
        }
    }

    pub async fn segment(self: Arc<Self>, number: u64) -> Result<(Blob, MediaType)> {
        let (segment, packaging) = match &*self {
            Self::JoinedStream(stream) => (stream.segment(number).await?, stream.packaging),
            Self::RelayedStream(stream) => (stream.segment(number).await?, stream.packaging),
            _ => return Err(Fault::NotFound),
        };
        self.read_ahead(number + 1);
        Ok((segment, packaging.segment_type))
    }

    /// The size of a file, or `None` if it has no end.
    pub async fn size(&self, deadline: Instant) -> Result<Option<u64>> {
        match self {
            Self::JoinedFile(file) => Ok(Some(file.lay_out(deadline).await?.size())),
            Self::RelayedFile(file) => Ok(file.size),
            _ => Err(Fault::NotFound),
        }
    }

    /// The first bytes of a file's `range`, as part of a blob.
    pub async fn extent(&self, range: Range<u64>) -> Result<(Blob, Range<usize>)> {
        match self {
            Self::JoinedFile(file) => file.extent(range).await,
            Self::RelayedFile(file) => file.extent(range).await,
            _ => Err(Fault::NotFound),
        }
    }

    /// A file without an end.
    pub async fn download(&self) -> Result<Download> {
        let Self::RelayedFile(file) = self else { return Err(Fault::NotFound) };
        file.download().await
    }

    /// One segment after another, so that the first has the whole of a slow line.
    fn read_ahead(self: &Arc<Self>, first: u64) {
        let video = self.clone();
        self.sources().0.resources.read_ahead(async move {
            for number in first..first + SEGMENTS_AHEAD {
                match &*video {
                    Self::JoinedStream(stream) => stream.prefetch(number).await?,
                    Self::RelayedStream(stream) => stream.prefetch(number).await?,
                    _ => {}
                }
            }
            Ok(())
        });
    }

    fn sources(&self) -> (&Source, Option<&Source>) {
        match self {
            Self::JoinedStream(stream) => (stream.picture.source(), Some(stream.sound.source())),
            Self::RelayedStream(stream) => (&stream.track.source, None),
            Self::JoinedFile(file) => (&file.picture.source, Some(&file.sound.source)),
            Self::RelayedFile(file) => (&file.source, None),
        }
    }
}
