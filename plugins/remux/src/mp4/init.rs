//! Reading the `moov` box of a fragmented file.

use crate::error::{Error, Result, TRUNCATED, ensure, take, unsupported};
use crate::limits::MAX_TRACKS;
use crate::mp4::boxes::{self, Flags, field_after_dates, require};
use crate::mp4::entry;
use crate::time::{Time, bounded, rescale};
use crate::track::{Kind, Track};
use bytes::{Buf, Bytes};

/// The matrix, width and height at the end of `tkhd`.
const DISPLAY_SIZE: usize = 44;

/// What holds for a sample unless its fragment says otherwise.
#[derive(Clone, Copy, Debug, Default)]
pub struct Defaults {
    pub duration: u32,
    pub size: u32,
    pub flags: u32,
}

#[derive(Clone, Debug)]
pub struct Init {
    pub track: Track,
    pub id: u32,
    /// What the edit list adds to each time, in the track's ticks.
    pub edit: i64,
    /// For each track's id. The sizes of other tracks' samples can decide where ours lie.
    pub defaults: Vec<(u32, Defaults)>,
}

impl Init {
    pub fn read(kind: Kind, moov: &[u8]) -> Result<Self> {
        let trak = find_trak(kind, moov)?;
        let mdia = require(trak, b"mdia")?;
        let timescale = field_after_dates(require(mdia, b"mdhd")?)?;
        ensure(timescale > 0, Error::Malformed("a track has no timescale"))?;
        let stsd = require(require(require(mdia, b"minf")?, b"stbl")?, b"stsd")?;
        let mut entries = boxes::children(stsd.get(8..).ok_or(TRUNCATED)?);
        let mut track = entry::read(kind, timescale, &entries.next().ok_or(TRUNCATED)??)?;
        // A protected track may begin with some seconds in the clear, under an entry of their own.
        ensure(!entries.flatten().any(|entry| entry.name.starts_with(b"enc")), Error::Encrypted)?;

        let tkhd = require(trak, b"tkhd")?;
        track.display = tkhd.last_chunk::<DISPLAY_SIZE>().map(|display| Bytes::copy_from_slice(display));
        let movie_timescale = field_after_dates(require(moov, b"mvhd")?)?;
        let elst = boxes::find(trak, b"edts")?.map(|edts| boxes::find(edts, b"elst")).transpose()?.flatten();
        let edit = elst.map_or(Ok(0), |elst| read_edit(elst, movie_timescale, timescale))?;
        track.lead_in = Time::from_ticks(-edit, timescale).max(Time::ZERO);
        let mvex = boxes::find(moov, b"mvex")?.ok_or_else(|| unsupported("an MP4 file that is not fragmented"))?;
        Ok(Self { track, id: field_after_dates(tkhd)?, edit, defaults: read_defaults(mvex)? })
    }
}

fn find_trak(kind: Kind, moov: &[u8]) -> Result<&[u8]> {
    let handler = match kind {
        Kind::Picture => b"vide",
        Kind::Sound => b"soun",
    };
    for trak in boxes::all(moov, b"trak") {
        let trak = trak?;
        if require(require(trak, b"mdia")?, b"hdlr")?.get(8..12) == Some(handler) {
            return Ok(trak);
        }
    }
    Err(kind.missing())
}

/// Empty edits delay the track, and the first other edit says where it starts. Players of streams go no further.
fn read_edit(mut elst: &[u8], movie_timescale: u32, timescale: u32) -> Result<i64> {
    let flags = Flags::read(&mut elst)?;
    let mut delay = 0;
    for _ in 0..elst.try_get_u32()? {
        let duration = bounded(elst.try_get_uint(flags.width())?);
        let start = if flags.has(Flags::WIDE) { elst.try_get_i64()? } else { elst.try_get_i32()?.into() };
        take(&mut elst, 4)?;
        if start >= 0 {
            return Ok(bounded(delay - bounded(start)));
        }
        delay = bounded(delay + rescale(duration, movie_timescale, timescale));
    }
    Ok(delay)
}

fn read_defaults(mvex: &[u8]) -> Result<Vec<(u32, Defaults)>> {
    let all = boxes::all(mvex, b"trex").enumerate().map(|(place, trex)| {
        ensure(place < MAX_TRACKS, Error::TooLarge("the tracks of a file"))?;
        let mut fields = take(&mut trex?, 24)?;
        let [_, id, _, duration, size, flags] = std::array::from_fn(|_| fields.get_u32());
        Ok((id, Defaults { duration, size, flags }))
    });
    all.collect()
}
