//! An ordinary MP4 made of two indexed files, for the Unity player.

use super::indexed::Indexed;
use crate::cache::blob::Blob;
use crate::fault::{Fault, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use meshdog_remux::{Kind, Mp4File, Piece, Table, TableReader};
use std::ops::Range;
use std::sync::Arc;
use tokio::sync::OnceCell;
use tokio::time::Instant;

/// How many fragments' headers are read side by side.
const READS_AT_ONCE: usize = 24;
/// After this many, the time that the rest will take can be told.
const READS_TO_JUDGE_BY: usize = 8 * READS_AT_ONCE;

pub struct JoinedFile {
    pub picture: Indexed,
    pub sound: Indexed,
    /// It is costly and holds no URL, so it passes from one opening of a video to the next.
    pub layout: Arc<OnceCell<Mp4File>>,
}

impl JoinedFile {
    /// Reads the size of every sample, unless that has been done. It gives up as soon as `deadline` is out of reach.
    pub async fn lay_out(&self, deadline: Instant) -> Result<&Mp4File> {
        let read = || async {
            let places = |track: &Indexed| 0..track.index.fragments().len();
            let pictures = places(&self.picture).map(|place| (Kind::Picture, place));
            let all: Vec<_> = pictures.chain(places(&self.sound).map(|place| (Kind::Sound, place))).collect();
            let count = all.len();
            let mut reads = stream::iter(all).map(|(kind, place)| self.table(kind, place)).buffered(READS_AT_ONCE);
            let started = Instant::now();
            let mut tables = Vec::new();
            while let Some(table) = reads.try_next().await? {
                tables.push(table);
                let expected_end = started + started.elapsed().mul_f64(count as f64 / tables.len() as f64);
                if tables.len() >= READS_TO_JUDGE_BY && expected_end > deadline {
                    return Err(Fault::unusable("the video is too long to be indexed for the Unity player in time"));
                }
            }
            let sound_tables = tables.split_off(places(&self.picture).end);
            Ok(Mp4File::new(tables, sound_tables)?)
        };
        self.layout.get_or_try_init(read).await
    }

    /// The first bytes of `range`, as part of a blob.
    pub async fn extent(&self, range: Range<u64>) -> Result<(Blob, Range<usize>)> {
        match self.layout.get().and_then(|file| file.piece(range)).ok_or(Fault::NotFound)? {
            Piece::Header(bytes) => Ok((Blob::Memory(bytes.clone()), 0..bytes.len())),
            Piece::Source { kind, fragment, bytes } => {
                let blob = self.track(kind).fragment(fragment).await?;
                self.read_ahead(kind, fragment + 1);
                Ok((blob, bytes))
            }
        }
    }

    pub fn read_ahead(&self, kind: Kind, place: usize) {
        let track = self.track(kind).clone();
        self.picture.source.resources.read_ahead(async move { track.fragment(place).await });
    }

    pub fn weight(&self) -> usize {
        self.picture.weight() + self.sound.weight() + self.layout.get().map_or(0, Mp4File::memory)
    }

    fn track(&self, kind: Kind) -> &Indexed {
        match kind {
            Kind::Picture => &self.picture,
            Kind::Sound => &self.sound,
        }
    }

    async fn table(&self, kind: Kind, place: usize) -> Result<Table> {
        let track = self.track(kind);
        let mut reader = TableReader::new(&track.index, place)?;
        loop {
            if let Some(table) = reader.feed(&track.read(reader.wanted()).await?)? {
                return Ok(table);
            }
        }
    }
}
