use crate::error::{Error, Result, TRUNCATED, ensure};
use crate::fragment::Fragment;
use crate::init::Init;
use crate::partial::{Partial, Stop};
use crate::samples::Samples;
use crate::time::{Span, Time};
use crate::track::{Kind, Track};
use crate::{mp4, webm};
use bytes::Bytes;
use std::ops::Range;

/// One read of this size holds the index of a video of some hours.
const READ_AHEAD: u64 = 64 << 10;

/// Reads the index of a fragmented MP4 file (its `sidx` boxes) or of a WebM file (its `Cues`).
///
/// ```
/// # use meshdog_remux::{Index, IndexReader, Kind, Result};
/// fn index(file: &[u8]) -> Result<Index> {
///     let mut reader = IndexReader::new(Kind::Picture);
///     loop {
///         let wanted = reader.wanted();
///         let bytes = &file[wanted.start as usize..file.len().min(wanted.end as usize)];
///         if let Some(index) = reader.feed(bytes, file.len() as u64)? {
///             return Ok(index);
///         }
///     }
/// }
/// ```
#[derive(Debug)]
pub struct IndexReader {
    kind: Kind,
    file: Partial,
}

impl IndexReader {
    /// A reader for the file's first track of that kind.
    pub fn new(kind: Kind) -> Self {
        Self { kind, file: Partial::new(0..u64::MAX, READ_AHEAD) }
    }

    /// The bytes to fetch next. The first range may pass the end of the file.
    pub fn wanted(&self) -> Range<u64> {
        self.file.wanted.clone()
    }

    /// Takes the wanted bytes, or the first of them. `None` means that more are wanted.
    pub fn feed(&mut self, bytes: &[u8], file_size: u64) -> Result<Option<Index>> {
        self.file.end = file_size;
        self.file.feed(bytes, |file| Index::read(self.kind, file))
    }
}

/// One track of a file, and where its fragments lie.
#[derive(Clone, Debug)]
pub struct Index {
    pub(crate) init: Init,
    fragments: Vec<Fragment>,
}

impl Index {
    fn read(kind: Kind, file: &Partial) -> Result<Self, Stop> {
        if webm::ebml::is_webm(file.peek(0, 4)?) {
            let (init, fragments) = webm::cues::read(kind, file)?;
            Ok(Self { init: Init::Webm(init), fragments })
        } else {
            let (init, fragments) = mp4::sidx::read(kind, file)?;
            Ok(Self { init: Init::Mp4(init), fragments })
        }
    }

    /// The track.
    pub fn track(&self) -> &Track {
        self.init.track()
    }

    /// There is at least one, and each begins where the one before ends, in bytes and in time.
    pub fn fragments(&self) -> &[Fragment] {
        &self.fragments
    }

    pub(crate) fn fragment(&self, place: usize) -> Result<&Fragment> {
        self.fragments.get(place).ok_or(Error::Malformed("its index lacks a fragment that was asked for"))
    }

    /// Reads the fragment at that place from all of its bytes.
    pub fn samples(&self, place: usize, bytes: Bytes) -> Result<Samples> {
        let range = &self.fragment(place)?.bytes;
        ensure(bytes.len() as u64 == range.end - range.start, TRUNCATED)?;
        self.init.samples(bytes, Some(range.start))
    }

    /// The span whose sound goes with the fragment of a picture at that place. The first has no start and the last no
    /// end, so that they take the sound's lead-in and tail.
    pub fn share(&self, place: usize) -> Span {
        let start_of = |place: usize| self.fragments.get(place).map_or(Time::MAX, |fragment| fragment.span.start);
        let start = if place == 0 { Time::MIN } else { start_of(place) };
        start..start_of(place.saturating_add(1))
    }

    /// The places of the fragments that overlap a span.
    pub fn overlapping(&self, share: &Span) -> Range<usize> {
        let first = self.fragments.partition_point(|fragment| fragment.span.end <= share.start);
        let end = self.fragments.partition_point(|fragment| fragment.span.start < share.end);
        first..end.max(first)
    }
}
