//! Writing fragmented MP4.

use crate::codecs::aac;
use crate::error::{Error, Result, ensure, unsupported};
use crate::limits::MAX_SEGMENT_BYTES;
use crate::mp4::boxes::{self, Flags, write_fields};
use crate::mp4::moof::{DEPENDENT, tfhd, trun};
use crate::mp4::moov::{self, Timing};
use crate::samples::{Frame, step};
use crate::track::{Kind, Track};
use bytes::BufMut;

const INDEPENDENT: u32 = 0x0200_0000;

pub fn init(tracks: &[Track]) -> Vec<u8> {
    let mut init = Vec::new();
    boxes::write(&mut init, b"ftyp", |out| out.put_slice(b"iso5\0\0\x02\0iso5iso6mp41"));
    boxes::write(&mut init, b"moov", |out| {
        moov::write_mvhd(out, tracks.len(), 0);
        for (place, track) in tracks.iter().enumerate() {
            moov::write_trak(out, place, track, Timing::default(), |out| {
                [b"stts", b"stsc", b"stco"].into_iter().for_each(|name| write_fields(out, name, &[0, 0]));
                write_fields(out, b"stsz", &[0, 0, 0]);
            });
        }
        boxes::write(out, b"mvex", |out| {
            (0..tracks.len()).for_each(|place| write_fields(out, b"trex", &[0, moov::id(place), 1, 0, 0, 0]));
        });
    });
    init
}

/// `streams` holds the frames of each track.
pub fn write(number: u64, tracks: &[Track], mut streams: Vec<Vec<Frame>>) -> Result<Vec<u8>> {
    for (track, frames) in tracks.iter().zip(&mut streams) {
        // Sound from before the start would never be heard.
        frames.retain(|frame| track.kind == Kind::Picture || frame.decode >= 0);
        start_at_zero(frames);
        frames.iter_mut().try_for_each(|frame| prepare(frame, track))?;
    }
    let frames = || streams.iter().flatten();
    let size = 256 + frames().map(|frame| 16 + frame.data.len()).sum::<usize>();
    ensure(size <= MAX_SEGMENT_BYTES, Error::TooLarge("the size of a segment"))?;

    let mut segment = Vec::with_capacity(size);
    let mut runs = Vec::new();
    boxes::write(&mut segment, b"moof", |out| {
        write_fields(out, b"mfhd", &[0, (number as u32).wrapping_add(1)]);
        for (place, frames) in streams.iter().enumerate().filter(|(_, frames)| !frames.is_empty()) {
            boxes::write(out, b"traf", |out| runs.push((write_traf_body(out, moov::id(place), frames), frames)));
        }
    });
    boxes::write(&mut segment, b"mdat", |out| {
        for (position_field, frames) in runs {
            let position = out.len() as u32;
            (&mut out[position_field..]).put_u32(position);
            frames.iter().for_each(|frame| out.extend_from_slice(frame.data));
        }
    });
    Ok(segment)
}

/// Frames that would be decoded before zero are decoded from zero on, a tick apart, and presented when they were.
fn start_at_zero(frames: &mut [Frame]) {
    if frames.first().is_some_and(|first| first.decode < 0) {
        frames.iter_mut().zip(0..).for_each(|(frame, earliest)| frame.decode = frame.decode.max(earliest));
    }
}

/// Checks that the init segment describes a frame, and takes off its ADTS header if it has one.
fn prepare(frame: &mut Frame, track: &Track) -> Result<()> {
    if frame.track.entry != track.entry {
        return Err(unsupported("a track whose codec changes"));
    }
    if frame.track.is_verbatim() {
        let header = aac::Header::read(frame.data).filter(|header| header.frames == 1);
        let header = header.ok_or_else(|| unsupported("AAC with several frames under one header into MP4"))?;
        frame.data = &frame.data[header.header_size..];
    }
    Ok(())
}

/// Returns the place of the field that must be given the position of the frames.
fn write_traf_body(out: &mut Vec<u8>, id: u32, frames: &[Frame]) -> usize {
    write_fields(out, b"tfhd", &[tfhd::BASE_IS_MOOF, id]);
    boxes::write(out, b"tfdt", |out| {
        out.put_u32(Flags::WIDE);
        out.put_i64(frames[0].decode);
    });
    let mut position_field = 0;
    boxes::write(out, b"trun", |out| {
        // In this box, version 1 makes the offsets signed.
        let version = if frames.iter().any(|frame| frame.present < frame.decode) { Flags::WIDE } else { 0 };
        out.put_u32(version | trun::POSITION | trun::DURATION | trun::SIZE | trun::FLAGS | trun::OFFSET);
        out.put_u32(frames.len() as u32);
        position_field = out.len();
        out.put_u32(0);
        for (place, frame) in frames.iter().enumerate() {
            let until_next = frames.get(place + 1).and_then(|next| step(frame.decode, next.decode));
            out.put_u32(until_next.unwrap_or(frame.duration));
            out.put_u32(frame.data.len() as u32);
            out.put_u32(if frame.is_key { INDEPENDENT } else { DEPENDENT });
            out.put_i32((frame.present - frame.decode) as i32);
        }
    });
    position_field
}
