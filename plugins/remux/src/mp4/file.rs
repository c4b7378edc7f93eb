//! Laying out an ordinary MP4 file.

use crate::error::{Error, Result, ensure, unsupported};
use crate::limits::MAX_FILE_SAMPLES;
use crate::mp4::boxes;
use crate::mp4::moov::{self, Timing};
use crate::mp4::table::{self, Table};
use crate::time::{Time, bounded};
use crate::track::Kind;
use bytes::{BufMut, Bytes};
use std::ops::Range;

/// More than the boxes of one track take, without its sample entry and its tables.
const FIXED_SIZE: usize = 1024;

/// Where some bytes of an [`Mp4File`] come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    /// They are these.
    Header(Bytes),
    /// They are copied from a fragment.
    Source {
        /// The track.
        kind: Kind,
        /// The fragment's place in the track's index.
        fragment: usize,
        /// Counted from the start of the fragment.
        bytes: Range<usize>,
    },
}

impl Piece {
    /// How many bytes it stands for.
    pub fn size(&self) -> u64 {
        match self {
            Self::Header(bytes) => bytes.len() as u64,
            Self::Source { bytes, .. } => bytes.len() as u64,
        }
    }
}

/// A chunk in the output.
#[derive(Debug)]
struct Placed {
    /// Counted from the end of the header.
    position: u64,
    bytes: Range<u32>,
    fragment: u32,
    kind: Kind,
}

/// An ordinary MP4 file with its index first and its tracks interleaved. It holds the header and a map of the rest.
#[derive(Debug)]
pub struct Mp4File {
    header: Bytes,
    chunks: Vec<Placed>,
    size: u64,
}

impl Mp4File {
    /// Takes the tables of all the fragments of each track, in order. A silent file has none for the sound.
    pub fn new(picture: Vec<Table>, sound: Vec<Table>) -> Result<Self> {
        let mut tracks = vec![checked(Kind::Picture, picture)?];
        if !sound.is_empty() {
            tracks.push(checked(Kind::Sound, sound)?);
        }
        let chunks = interleave(&tracks);
        let data_size = chunks.last().map_or(0, |last| last.position + last.bytes.len() as u64);
        let header = write_header(&tracks, &chunks, data_size);
        Ok(Self { size: header.len() as u64 + data_size, header: header.into_boxed_slice().into(), chunks })
    }

    /// The size of the whole file.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The bytes of memory that this value holds.
    pub fn memory(&self) -> usize {
        self.header.len() + size_of_val(&self.chunks[..])
    }

    /// The first piece of a range of the file, unless none of the range is in the file.
    pub fn piece(&self, range: Range<u64>) -> Option<Piece> {
        let size = range.end.min(self.size).checked_sub(range.start).filter(|&size| size > 0)?;
        let Some(position) = range.start.checked_sub(self.header.len() as u64) else {
            let end = range.end.min(self.header.len() as u64);
            return Some(Piece::Header(self.header.slice(range.start as usize..end as usize)));
        };
        let chunk = &self.chunks[self.chunks.partition_point(|chunk| chunk.position <= position) - 1];
        let start = u64::from(chunk.bytes.start) + (position - chunk.position);
        let end = u64::from(chunk.bytes.end).min(start + size);
        Some(Piece::Source { kind: chunk.kind, fragment: chunk.fragment as usize, bytes: start as usize..end as usize })
    }
}

/// The tables that have samples, of which there is at least one.
fn checked(kind: Kind, mut tables: Vec<Table>) -> Result<Vec<Table>> {
    tables.retain(|table| table.samples() > 0);
    let track = &tables.first().filter(|first| first.track.kind == kind).ok_or_else(|| kind.missing())?.track;
    ensure(tables.iter().all(|table| table.track == *track), unsupported("a track whose codec changes"))?;
    let samples: usize = tables.iter().map(Table::samples).sum();
    ensure(samples <= MAX_FILE_SAMPLES, Error::TooLarge("the samples of a file"))?;
    Ok(tables)
}

/// Merges the tracks' chunks by time, and keeps the order of each track.
fn interleave(tracks: &[Vec<Table>]) -> Vec<Placed> {
    let mut placed = Vec::with_capacity(tracks.iter().flatten().map(|table| table.chunks.len()).sum());
    let queues = tracks.iter().map(|tables| {
        let chunks = tables.iter().flat_map(|table| table.chunks.iter().map(move |chunk| (table, chunk)));
        chunks.map(|(table, chunk)| (Time::from_ticks(chunk.decode, table.track.timescale), table, chunk)).peekable()
    });
    let mut queues: Vec<_> = queues.collect();
    let mut position = 0;
    loop {
        let heads = queues.iter_mut().filter_map(|queue| Some((queue.peek()?.0, queue)));
        let earliest = heads.min_by_key(|(time, _)| *time).and_then(|(_, queue)| queue.next());
        let Some((_, table, chunk)) = earliest else { return placed };
        placed.push(Placed {
            position,
            bytes: chunk.bytes.clone(),
            fragment: table.place as u32,
            kind: table.track.kind,
        });
        position += chunk.bytes.len() as u64;
    }
}

/// The movie starts with the first sample that is presented, but an encoder's lead-in before zero is not presented.
fn timings(tracks: &[Vec<Table>]) -> Vec<Timing> {
    let start_of = |tables: &[Table]| Time::from_ticks(tables[0].presented.start, tables[0].track.timescale);
    let origin = tracks.iter().map(|tables| start_of(tables)).min().unwrap_or_default().max(Time::ZERO);
    let timings = tracks.iter().map(|tables| {
        let first = &tables[0];
        let start = first.presented.start.max(origin.ticks(first.track.timescale));
        let end = tables.iter().map(|table| table.presented.end).fold(start, i64::max);
        Timing {
            delay: (start_of(tables) - origin).ticks(moov::TIMESCALE).max(0),
            start: bounded(start - first.chunks[0].decode + table::offset_shift(tables)),
            presented: bounded(end - start),
            duration: table::durations(tables).map(|(count, ticks)| i64::from(count) * i64::from(ticks)).sum(),
        }
    });
    timings.collect()
}

fn write_header(tracks: &[Vec<Table>], chunks: &[Placed], data_size: u64) -> Vec<u8> {
    let entries = tracks.iter().map(|tables| FIXED_SIZE + tables[0].track.entry.as_ref().map_or(0, Bytes::len));
    let capacity = entries.chain(tracks.iter().flatten().map(Table::written_size)).sum();
    let is_wide = capacity as u64 + data_size > u32::MAX.into();
    let width = if is_wide { 8 } else { 4 };
    let chunks_of = |kind| chunks.iter().filter(move |chunk| chunk.kind == kind);
    let timings = timings(tracks);
    let duration = tracks.iter().zip(&timings).map(|(tables, timing)| timing.end(&tables[0].track)).fold(0, u64::max);

    let mut header = Vec::with_capacity(capacity);
    // The chunks' positions depend on the header's size, so they are filled in last.
    let mut blanks = Vec::new();
    boxes::write(&mut header, b"ftyp", |out| out.put_slice(b"isom\0\0\x02\0isomiso2avc1mp41"));
    boxes::write(&mut header, b"moov", |out| {
        moov::write_mvhd(out, tracks.len(), duration);
        for (place, tables) in tracks.iter().enumerate() {
            let track = &tables[0].track;
            moov::write_trak(out, place, track, timings[place], |out| {
                table::write_all(out, tables);
                boxes::write(out, if is_wide { b"co64" } else { b"stco" }, |out| {
                    let count = chunks_of(track.kind).count();
                    out.put_u64(count as u64);
                    blanks.push((track.kind, out.len()));
                    out.put_bytes(0, count * width);
                });
            });
        }
    });
    header.put_u32(if is_wide { 1 } else { 8 + data_size as u32 });
    header.put_slice(b"mdat");
    if is_wide {
        header.put_u64(16 + data_size);
    }
    let header_size = header.len() as u64;
    for (kind, start) in blanks {
        let mut blank = &mut header[start..];
        chunks_of(kind).for_each(|chunk| blank.put_uint(header_size + chunk.position, width));
    }
    header
}
