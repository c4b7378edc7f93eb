//! The sample tables of an ordinary MP4 file, gathered fragment by fragment.

use crate::mp4::boxes::write;
use crate::samples::{Sample, step};
use crate::track::Track;
use bytes::BufMut;
use std::ops::Range;

/// The tracks take turns about this many times a second.
const CHUNKS_A_SECOND: u32 = 2;

/// Samples that lie side by side, in the fragment and in the output.
#[derive(Clone, Debug)]
pub(crate) struct Chunk {
    pub decode: i64,
    pub samples: u32,
    pub bytes: Range<u32>,
}

/// Each value with the number of times that it comes in a row.
type Runs<T> = Vec<(u32, T)>;

/// The sizes and times of the samples of one fragment.
#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) track: Track,
    pub(crate) place: usize,
    pub(crate) chunks: Vec<Chunk>,
    /// In the track's ticks.
    pub(crate) presented: Range<i64>,
    sizes: Vec<u32>,
    /// Without the last sample's, which lasts until the next fragment.
    durations: Runs<u32>,
    last: Option<Sample>,
    offsets: Runs<i32>,
    keys: Runs<bool>,
}

impl Table {
    pub(crate) fn new(track: Track, place: usize, samples: &[Sample]) -> Self {
        let longest = i64::from(track.timescale / CHUNKS_A_SECOND);
        let mut chunks: Vec<Chunk> = Vec::new();
        for sample in samples {
            let bytes = sample.bytes.start as u32..sample.bytes.end as u32;
            match chunks.last_mut() {
                Some(chunk) if chunk.bytes.end == bytes.start && sample.decode - chunk.decode < longest => {
                    chunk.samples += 1;
                    chunk.bytes.end = bytes.end;
                }
                _ => chunks.push(Chunk { decode: sample.decode, samples: 1, bytes }),
            }
        }
        let start = samples.iter().map(Sample::present).min().unwrap_or_default();
        let end = samples.iter().map(Sample::end).max().unwrap_or_default();
        Self {
            track,
            place,
            chunks,
            presented: start..end,
            sizes: samples.iter().map(|sample| sample.bytes.len() as u32).collect(),
            durations: runs(samples.array_windows().map(|[sample, next]| (1, duration(sample, Some(next.decode))))),
            last: samples.last().cloned(),
            offsets: runs(samples.iter().map(|sample| (1, sample.offset))),
            keys: runs(samples.iter().map(|sample| (1, sample.is_key))),
        }
    }

    pub(crate) fn samples(&self) -> usize {
        self.sizes.len()
    }

    /// No less than what it adds to the `moov` box.
    pub(crate) fn written_size(&self) -> usize {
        let runs = self.durations.len() + 1 + self.offsets.len();
        4 * (self.sizes.len() + self.key_count()) + 8 * runs + 20 * self.chunks.len()
    }

    fn key_count(&self) -> usize {
        self.keys.iter().filter(|(_, is_key)| *is_key).map(|&(count, _)| count as usize).sum()
    }
}

fn duration(sample: &Sample, next_decode: Option<i64>) -> u32 {
    next_decode.and_then(|next| step(sample.decode, next)).unwrap_or(sample.duration)
}

fn merged<T: PartialEq>(runs: impl Iterator<Item = (u32, T)>) -> impl Iterator<Item = (u32, T)> {
    let mut runs = runs.peekable();
    std::iter::from_fn(move || {
        let (mut count, value) = runs.next()?;
        while let Some((more, _)) = runs.next_if(|(_, next)| *next == value) {
            count += more;
        }
        Some((count, value))
    })
}

fn runs<T: PartialEq>(values: impl Iterator<Item = (u32, T)>) -> Runs<T> {
    let mut runs: Vec<_> = merged(values).collect();
    runs.shrink_to_fit();
    runs
}

/// The durations of all of a track's samples. Here and below, no table is empty.
pub(crate) fn durations(tables: &[Table]) -> impl Iterator<Item = (u32, u32)> {
    merged(tables.iter().enumerate().flat_map(|(place, table)| {
        let next_decode = tables.get(place + 1).map(|next| next.chunks[0].decode);
        table.durations.iter().copied().chain(table.last.as_ref().map(|last| (1, duration(last, next_decode))))
    }))
}

/// What is added to each offset so that none is negative, which older players do not allow.
pub(crate) fn offset_shift(tables: &[Table]) -> i64 {
    -tables.iter().flat_map(|table| &table.offsets).map(|&(_, offset)| i64::from(offset)).fold(0, i64::min)
}

/// Writes all of a track's tables but that of the chunks' positions.
pub(crate) fn write_all(out: &mut Vec<u8>, tables: &[Table]) {
    write_rows(out, b"stts", durations(tables).map(<[u32; 2]>::from));

    let shift = offset_shift(tables);
    let offsets = || merged(tables.iter().flat_map(|table| table.offsets.iter().copied()));
    if offsets().any(|(_, offset)| offset != 0) {
        write_rows(out, b"ctts", offsets().map(|(count, offset)| [count, (i64::from(offset) + shift) as u32]));
    }

    let keys = || tables.iter().flat_map(|table| table.keys.iter().copied());
    if keys().any(|(_, is_key)| !is_key) {
        let numbers = numbered(keys()).filter(|(_, is_key)| *is_key).flat_map(|(numbers, _)| numbers);
        write_rows(out, b"stss", numbers.map(|number| [number]));
    }

    let chunks = merged(tables.iter().flat_map(|table| &table.chunks).map(|chunk| (1, chunk.samples)));
    write_rows(out, b"stsc", numbered(chunks).map(|(numbers, samples)| [numbers.start, samples, 1]));

    write(out, b"stsz", |out| {
        out.put_u64(0);
        out.put_u32(tables.iter().map(Table::samples).sum::<usize>() as u32);
        tables.iter().for_each(|table| out.extend(table.sizes.iter().flat_map(|size| size.to_be_bytes())));
    });
}

/// Each run with the numbers of its members, which count from 1.
fn numbered<T>(runs: impl Iterator<Item = (u32, T)>) -> impl Iterator<Item = (Range<u32>, T)> {
    runs.scan(1, |next, (count, value)| {
        *next += count;
        Some((*next - count..*next, value))
    })
}

fn write_rows<const WIDTH: usize>(out: &mut Vec<u8>, name: &[u8; 4], rows: impl Iterator<Item = [u32; WIDTH]>) {
    write(out, name, |out| {
        out.put_u64(0);
        let start = out.len();
        rows.for_each(|row| out.extend_from_slice(row.map(u32::to_be_bytes).as_flattened()));
        let count = (out.len() - start) / (4 * WIDTH);
        (&mut out[start - 4..]).put_u32(count as u32);
    });
}
