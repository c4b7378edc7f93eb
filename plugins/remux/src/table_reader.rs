use crate::error::{Error, Result, ensure, unsupported};
use crate::index::Index;
use crate::init::Init;
use crate::limits::MAX_FILE_SAMPLES;
use crate::mp4::{self, table::Table};
use crate::partial::Partial;
use std::ops::Range;

/// One read of this size holds the `moof` box of six seconds at 60 frames a second.
const READ_AHEAD: u64 = 6 << 10;

/// Reads the [`Table`] of one fragment of an MP4 file, without the bytes of its samples.
#[derive(Debug)]
pub struct TableReader {
    init: mp4::init::Init,
    place: usize,
    position: u64,
    max_samples: usize,
    file: Partial,
}

impl TableReader {
    /// A reader for the fragment at that place.
    pub fn new(index: &Index, place: usize) -> Result<Self> {
        let Init::Mp4(init) = &index.init else { return Err(unsupported("WebM into an ordinary MP4 file")) };
        let bytes = index.fragment(place)?.bytes.clone();
        // The caller holds all of a file's tables before their sum is checked, so each gets twice an even share.
        let max_samples = 2 * MAX_FILE_SAMPLES / index.fragments().len();
        Ok(Self {
            init: init.clone(),
            place,
            position: bytes.start,
            max_samples,
            file: Partial::new(bytes, READ_AHEAD),
        })
    }

    /// The bytes of the file to fetch next.
    pub fn wanted(&self) -> Range<u64> {
        self.file.wanted.clone()
    }

    /// Takes the wanted bytes, or the first of them. `None` means that more are wanted.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<Option<Table>> {
        self.file.feed(bytes, |file| {
            let samples = mp4::moof::samples_in_file(&self.init, file, self.position)?;
            ensure(samples.len() <= self.max_samples, Error::TooLarge("the samples of a file"))?;
            Ok(Table::new(self.init.track.clone(), self.place, &samples))
        })
    }
}
