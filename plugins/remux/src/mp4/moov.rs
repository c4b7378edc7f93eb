//! Writing the parts of a `moov` box that an init segment and an ordinary file have in common.

use crate::mp4::boxes::{Flags, write, write_fields};
use crate::time::rescale;
use crate::track::{Kind, Track};
use bytes::BufMut;

/// The ticks a second of edits and of the movie's duration.
pub const TIMESCALE: u32 = 90_000;

const ONE: u32 = 1 << 16;
const FULL_VOLUME: u16 = 1 << 8;
const IDENTITY: [u32; 9] = [ONE, 0, 0, 0, ONE, 0, 0, 0, 1 << 30];

/// When a track plays. All is zero in an init segment.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    /// How long after the movie's start it begins, in the movie's ticks.
    pub delay: i64,
    /// The time in the track at which it begins, in the track's ticks as the next two are.
    pub start: i64,
    /// How long it is presented.
    pub presented: i64,
    /// The sum of its samples' durations.
    pub duration: i64,
}

impl Timing {
    /// When it ends, in the movie's ticks.
    pub fn end(&self, track: &Track) -> u64 {
        (self.delay + rescale(self.presented, track.timescale, TIMESCALE)) as u64
    }
}

pub fn write_mvhd(out: &mut Vec<u8>, tracks: usize, duration: u64) {
    write(out, b"mvhd", |out| {
        put_clock(out, TIMESCALE, duration);
        out.put_u32(ONE);
        out.put_u16(FULL_VOLUME);
        out.put_bytes(0, 10);
        IDENTITY.into_iter().for_each(|field| out.put_u32(field));
        out.put_bytes(0, 24);
        out.put_u32(id(tracks));
    });
}

/// The id of the track at that place.
pub fn id(place: usize) -> u32 {
    place as u32 + 1
}

/// `tables` writes the boxes that follow `stsd`.
pub fn write_trak(out: &mut Vec<u8>, place: usize, track: &Track, timing: Timing, tables: impl FnOnce(&mut Vec<u8>)) {
    const UNDETERMINED_LANGUAGE: u32 = 0x55c4 << 16;
    write(out, b"trak", |out| {
        write_tkhd(out, id(place), track, timing.end(track));
        if timing.presented > 0 {
            write(out, b"edts", |out| write_elst(out, track, timing));
        }
        write(out, b"mdia", |out| {
            write(out, b"mdhd", |out| {
                put_clock(out, track.timescale, timing.duration as u64);
                out.put_u32(UNDETERMINED_LANGUAGE);
            });
            write(out, b"hdlr", |out| {
                out.put_u64(0);
                out.put_slice(if track.kind == Kind::Picture { b"vide" } else { b"soun" });
                out.put_bytes(0, 13);
            });
            write(out, b"minf", |out| write_minf_body(out, track, tables));
        });
    });
}

fn put_clock(out: &mut Vec<u8>, timescale: u32, duration: u64) {
    let flags = Flags::holding(duration);
    out.put_u32(flags.0);
    out.put_bytes(0, 2 * flags.width());
    out.put_u32(timescale);
    out.put_uint(duration, flags.width());
}

fn write_tkhd(out: &mut Vec<u8>, id: u32, track: &Track, duration: u64) {
    const ENABLED_IN_MOVIE: u32 = 3;
    write(out, b"tkhd", |out| {
        let flags = Flags::holding(duration);
        out.put_u32(flags.0 | ENABLED_IN_MOVIE);
        out.put_bytes(0, 2 * flags.width());
        out.put_u32(id);
        out.put_u32(0);
        out.put_uint(duration, flags.width());
        out.put_bytes(0, 12);
        out.put_u16(if track.kind == Kind::Sound { FULL_VOLUME } else { 0 });
        out.put_u16(0);
        if let Some(display) = &track.display {
            out.put_slice(display);
        } else {
            let (width, height) = track.size.unwrap_or_default();
            let size = [width, height].map(|side| u32::from(side) * ONE);
            IDENTITY.into_iter().chain(size).for_each(|field| out.put_u32(field));
        }
    });
}

fn write_elst(out: &mut Vec<u8>, track: &Track, timing: Timing) {
    const EMPTY: i64 = -1;
    let end = timing.end(track);
    let edits = [(timing.delay as u64, EMPTY), (end - timing.delay as u64, timing.start)];
    let edits = &edits[usize::from(timing.delay == 0)..];
    write(out, b"elst", |out| {
        let flags = Flags::holding(end.max(timing.start as u64));
        out.put_u32(flags.0);
        out.put_u32(edits.len() as u32);
        for &(duration, start) in edits {
            out.put_uint(duration, flags.width());
            out.put_int(start, flags.width());
            out.put_u32(ONE);
        }
    });
}

fn write_minf_body(out: &mut Vec<u8>, track: &Track, tables: impl FnOnce(&mut Vec<u8>)) {
    const IN_THIS_FILE: u32 = 1;
    match track.kind {
        Kind::Picture => write_fields(out, b"vmhd", &[1, 0, 0]),
        Kind::Sound => write_fields(out, b"smhd", &[0, 0]),
    }
    write(out, b"dinf", |out| {
        write(out, b"dref", |out| {
            out.put_u64(1);
            write_fields(out, b"url ", &[IN_THIS_FILE]);
        });
    });
    write(out, b"stbl", |out| {
        write(out, b"stsd", |out| {
            out.put_u64(1);
            out.put_slice(track.entry.as_deref().unwrap_or_default());
        });
        tables(out);
    });
}
