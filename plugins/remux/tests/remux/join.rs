//! What a caller does with the crate, on files that are in memory.

use bytes::Bytes;
use meshdog_remux::{Index, IndexReader, Joiner, Kind, Mp4File, Piece, Result, Samples, Table, TableReader};
use std::ops::Range;

/// An indexed file.
pub struct Source {
    pub file: Bytes,
    pub index: Index,
}

fn fetch(file: &Bytes, range: Range<u64>) -> Bytes {
    file.slice(range.start as usize..range.end.min(file.len() as u64) as usize)
}

impl Source {
    pub fn read(kind: Kind, file: impl Into<Bytes>) -> Result<Self> {
        let file = file.into();
        let mut reader = IndexReader::new(kind);
        loop {
            if let Some(index) = reader.feed(&fetch(&file, reader.wanted()), file.len() as u64)? {
                return Ok(Self { file, index });
            }
        }
    }

    pub fn places(&self) -> Range<usize> {
        0..self.index.fragments().len()
    }

    fn fragment(&self, place: usize) -> Bytes {
        fetch(&self.file, self.index.fragments()[place].bytes.clone())
    }

    pub fn samples(&self, place: usize) -> Result<Samples> {
        self.index.samples(place, self.fragment(place))
    }

    pub fn table(&self, place: usize) -> Result<Table> {
        let mut reader = TableReader::new(&self.index, place)?;
        loop {
            if let Some(table) = reader.feed(&fetch(&self.file, reader.wanted()))? {
                return Ok(table);
            }
        }
    }

    pub fn tables(&self) -> Result<Vec<Table>> {
        self.places().map(|place| self.table(place)).collect()
    }
}

/// What a player gets.
pub struct Joined {
    pub init: Vec<u8>,
    pub segments: Vec<Vec<u8>>,
}

impl Joined {
    pub fn whole(&self) -> Vec<u8> {
        [&self.init[..], &self.segments.concat()].concat()
    }
}

pub fn segments(picture: &Source, sound: &Source) -> Result<Joined> {
    let joiner = Joiner::new(picture.index.track(), Some(sound.index.track()))?;
    let segments = picture.places().map(|place| {
        let share = picture.index.share(place);
        let cut = |place| Ok(sound.samples(place)?.cut(&sound.index.fragments()[place].span, &share));
        let sound: Vec<_> = sound.index.overlapping(&share).map(cut).collect::<Result<_>>()?;
        joiner.segment(place as u64, &picture.samples(place)?, &sound)
    });
    Ok(Joined { init: joiner.init().unwrap_or_default(), segments: segments.collect::<Result<_>>()? })
}

/// A range of an ordinary MP4 file.
pub fn range(file: &Mp4File, picture: &Source, sound: &Source, range: Range<u64>) -> Vec<u8> {
    let mut out = Vec::new();
    while let Some(piece) = file.piece(range.start + out.len() as u64..range.end) {
        out.extend_from_slice(&match piece {
            Piece::Header(bytes) => bytes,
            Piece::Source { kind: Kind::Picture, fragment, bytes } => picture.fragment(fragment).slice(bytes),
            Piece::Source { kind: Kind::Sound, fragment, bytes } => sound.fragment(fragment).slice(bytes),
        });
    }
    out
}

pub fn ordinary(picture: &Source, sound: &Source) -> Result<Vec<u8>> {
    let file = Mp4File::new(picture.tables()?, sound.tables()?)?;
    let whole = range(&file, picture, sound, 0..u64::MAX);
    assert_eq!(whole.len() as u64, file.size());
    Ok(whole)
}
