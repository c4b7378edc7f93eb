//! Reading the `moof` boxes of a fragment, which list its samples.

use crate::error::{Error, Result, ensure, unsupported};
use crate::limits::MAX_SAMPLES;
use crate::mp4::boxes::{self, Flags, Header};
use crate::mp4::init::{Defaults, Init};
use crate::partial::{Partial, Stop};
use crate::samples::{Sample, TOO_MANY};
use crate::time::bounded;
use crate::track::Kind;
use bytes::Buf;

/// The flags of the `tfhd` box.
pub mod tfhd {
    pub const BASE: u32 = 0x1;
    pub const ENTRY: u32 = 0x2;
    pub const DURATION: u32 = 0x8;
    pub const SIZE: u32 = 0x10;
    pub const FLAGS: u32 = 0x20;
    pub const BASE_IS_MOOF: u32 = 0x2_0000;
}

/// The flags of the `trun` box.
pub mod trun {
    pub const POSITION: u32 = 0x1;
    pub const FIRST_FLAGS: u32 = 0x4;
    pub const DURATION: u32 = 0x100;
    pub const SIZE: u32 = 0x200;
    pub const FLAGS: u32 = 0x400;
    pub const OFFSET: u32 = 0x800;
}

/// The flags of a sample, either of which means that it is no key frame.
pub const DEPENDENT: u32 = 0x0101_0000;

const OUTSIDE: Error = Error::Malformed("a sample lies outside its fragment");

/// The samples of a fragment that is in memory. `position` is the fragment's in its file, where that is known.
pub fn samples(init: &Init, fragment: &[u8], position: Option<u64>) -> Result<Vec<Sample>> {
    let mut reader = Reader::new(init, fragment.len(), position);
    for child in boxes::children(fragment) {
        let child = child?;
        if &child.name == b"moof" {
            reader.moof(child.body, child.start as i64)?;
        }
    }
    Ok(reader.samples)
}

/// The samples of the fragment that runs from `position` to the end of `file`.
pub fn samples_in_file(init: &Init, file: &Partial, position: u64) -> Result<Vec<Sample>, Stop> {
    let mut reader = Reader::new(init, (file.end - position) as usize, Some(position));
    let mut next = position;
    while file.end.saturating_sub(next) >= 8 {
        let header = Header::at(file, next)?;
        next = header.body.end;
        if &header.name == b"moof" {
            reader.moof(file.get(header.body)?, (header.start - position) as i64)?;
        }
    }
    Ok(reader.samples)
}

/// Positions count from the start of the fragment.
struct Reader<'a> {
    init: &'a Init,
    size: usize,
    position: Option<u64>,
    samples: Vec<Sample>,
    /// The samples of all tracks so far.
    listed: usize,
    /// The bytes that no sample has claimed. Samples that overlap could else make an output far larger than the input.
    unclaimed: usize,
    next_decode: Option<i64>,
    next_position: i64,
}

impl<'a> Reader<'a> {
    fn new(init: &'a Init, size: usize, position: Option<u64>) -> Self {
        Self {
            init,
            size,
            position,
            samples: Vec::new(),
            listed: 0,
            unclaimed: size,
            next_decode: None,
            next_position: 0,
        }
    }

    fn moof(&mut self, moof: &[u8], start: i64) -> Result<()> {
        self.next_position = start;
        boxes::all(moof, b"traf").try_for_each(|traf| self.traf(traf?, start))
    }

    fn traf(&mut self, traf: &[u8], moof_start: i64) -> Result<()> {
        let header = &mut boxes::require(traf, b"tfhd")?;
        let flags = Flags::read(header)?;
        let id = header.try_get_u32()?;
        let is_ours = id == self.init.id;
        if flags.has(tfhd::BASE) {
            let base = header.try_get_u64()?;
            // Where the fragment's position is unknown, the base is taken to be the `moof`, as muxers make it.
            self.next_position = self.position.map_or(moof_start, |position| bounded(base) - bounded(position));
        } else if flags.has(tfhd::BASE_IS_MOOF) {
            self.next_position = moof_start;
        }
        if flags.field(tfhd::ENTRY, header)?.is_some_and(|entry| entry > 1) && is_ours {
            return Err(unsupported("a track whose codec changes"));
        }
        let defaults = self.init.defaults.iter().find(|(of, _)| *of == id).map(|(_, it)| *it).unwrap_or_default();
        let defaults = Defaults {
            duration: flags.field(tfhd::DURATION, header)?.unwrap_or(defaults.duration),
            size: flags.field(tfhd::SIZE, header)?.unwrap_or(defaults.size),
            flags: flags.field(tfhd::FLAGS, header)?.unwrap_or(defaults.flags),
        };
        if is_ours && let Some(mut tfdt) = boxes::find(traf, b"tfdt")? {
            let width = Flags::read(&mut tfdt)?.width();
            // Some muxers write a lead-in as a negative time.
            self.next_decode = Some(bounded(bounded(tfdt.try_get_uint(width)? as i64) + self.init.edit));
        }
        let base = self.next_position;
        boxes::all(traf, b"trun").try_for_each(|run| self.trun(run?, base, defaults, is_ours))
    }

    fn trun(&mut self, mut run: &[u8], base: i64, defaults: Defaults, is_ours: bool) -> Result<()> {
        let run = &mut run;
        let flags = Flags::read(run)?;
        let count = run.try_get_u32()? as usize;
        ensure(count <= MAX_SAMPLES - self.listed, TOO_MANY)?;
        self.listed += count;
        if let Some(offset) = flags.field(trun::POSITION, run)? {
            self.next_position = base + i64::from(offset as i32);
        }
        let mut first_flags = flags.field(trun::FIRST_FLAGS, run)?;
        for _ in 0..count {
            let duration = flags.field(trun::DURATION, run)?.unwrap_or(defaults.duration);
            let size = flags.field(trun::SIZE, run)?.unwrap_or(defaults.size);
            let sample_flags = flags.field(trun::FLAGS, run)?.or(first_flags.take()).unwrap_or(defaults.flags);
            // Muxers write negative offsets under either version.
            let offset = flags.field(trun::OFFSET, run)?.unwrap_or(0) as i32;
            if is_ours {
                self.add(Defaults { duration, size, flags: sample_flags }, offset)?;
            }
            self.next_position += i64::from(size);
        }
        Ok(())
    }

    fn add(&mut self, Defaults { duration, size, flags }: Defaults, offset: i32) -> Result<()> {
        let decode = self.next_decode.ok_or_else(|| unsupported("a fragment that does not state its time"))?;
        self.next_decode = Some(bounded(decode + i64::from(duration)));
        let start = usize::try_from(self.next_position).map_err(|_| OUTSIDE)?;
        let end = start.checked_add(size as usize).filter(|&end| end <= self.size).ok_or(OUTSIDE)?;
        self.unclaimed = self.unclaimed.checked_sub(size as usize).ok_or(Error::Malformed("samples overlap"))?;
        if size > 0 {
            let is_key = self.init.track.kind == Kind::Sound || flags & DEPENDENT == 0;
            self.samples.push(Sample { decode, offset, duration, is_key, bytes: start..end });
        }
        Ok(())
    }
}
