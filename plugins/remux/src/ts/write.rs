//! Writing a segment of MPEG-TS.
//!
//! Each stream fills a multiple of 16 packets, so its counter starts at zero in every segment and still runs on from
//! the segment before.

use crate::error::{Error, Result, ensure, unsupported};
use crate::limits::MAX_SEGMENT_BYTES;
use crate::samples::Frame;
use crate::track::{Codec, Framing, Kind, Track};
use crate::ts::clock::{self, TIMESCALE};
use crate::ts::packets::{self, COUNTER_PERIOD, Marks, PAYLOAD_SIZE, Writer};
use crate::ts::tables::{self, stream};

const TENTH: i64 = TIMESCALE as i64 / 10;
/// How long before its decoding a frame arrives, by the PCR.
const BUFFERING: i64 = 7 * TENTH;
/// The standard wants a PCR this often.
const REFERENCE_INTERVAL: i64 = TENTH;
/// A longer pause between frames is a break in the times, which gets no PCRs.
const LONGEST_PAUSE: i64 = 300 * TENTH;
/// The most packets of a segment that hold only a PCR.
const MOST_REFERENCES: usize = 3000;
/// Frames of AAC that share a PES packet, which saves most of the padding. That many always fit its size field.
const FRAMES_A_UNIT: usize = 6;

/// A PES packet, or with no frames a PCR alone.
struct Unit<'a> {
    stream: usize,
    frames: &'a [Frame<'a>],
    decode: i64,
    marks: Marks,
    payload_size: usize,
    packets: usize,
}

/// `streams` holds the frames of each track, and the picture has some.
pub fn segment(number: u64, tracks: &[Track], mut streams: Vec<Vec<Frame>>) -> Result<Vec<u8>> {
    let stream_types =
        tracks.iter().zip(&streams).map(|(track, frames)| stream_type(frames.first().map_or(track, |it| it.track)));
    let stream_types: Vec<u8> = stream_types.collect::<Result<_>>()?;
    // Decoding begins here, so the frame needs its parameter sets even if the source does not mark it.
    streams[0][0].is_key = true;
    let end = streams[0].last().map_or(0, |last| last.decode + i64::from(last.duration));
    decode_before_presenting(&mut streams[0]);

    let mut picture = units(0, &streams[0])?;
    add_references(&mut picture, end);
    let sound = streams.get(1).map_or(Ok(Vec::new()), |frames| units(1, frames))?;
    let packets = 2 + picture.iter().chain(&sound).map(|unit| unit.packets).sum::<usize>();
    ensure(packets <= MAX_SEGMENT_BYTES / packets::SIZE, Error::TooLarge("the size of a segment"))?;

    let mut out = Vec::with_capacity(packets * packets::SIZE);
    tables::write(&mut out, number, &stream_types);
    let mut writers = [0, 1].map(|place| Writer::new(tables::pid(place), 0));
    let mut write = |unit: &Unit| unit.write(&mut out, &mut writers[unit.stream], stream_types[unit.stream]);
    let mut sound = sound.iter().peekable();
    for (place, unit) in picture.iter().enumerate() {
        write(unit)?;
        let next = picture.get(place + 1).map_or(i64::MAX, |next| next.decode);
        std::iter::from_fn(|| sound.next_if(|unit| unit.decode < next)).try_for_each(&mut write)?;
    }
    Ok(out)
}

fn framing(track: &Track) -> Result<&Framing> {
    track.framing.as_ref().ok_or_else(|| unsupported("a track whose codec changes"))
}

fn stream_type(track: &Track) -> Result<u8> {
    Ok(match framing(track)? {
        Framing::Verbatim(stream_type) => *stream_type,
        Framing::H264(_) => stream::H264,
        Framing::Aac(_) => stream::AAC,
    })
}

/// MP4 may present a frame before its decoding time, and MPEG-TS may not. So all are decoded earlier by the greatest
/// such lead, and those that would then overlap the segment before are spread over the start of this one.
fn decode_before_presenting(frames: &mut [Frame]) {
    let lead = frames.iter().map(|frame| frame.decode - frame.present).fold(0, i64::max);
    if lead == 0 {
        return;
    }
    let start = frames[0].decode;
    frames.iter_mut().for_each(|frame| frame.decode -= lead);
    let early = frames.iter().take_while(|frame| frame.decode <= start).count();
    let step = frames.get(early).map_or(1, |next| (next.decode - start) / early as i64);
    let mut next = i64::MAX;
    for (place, frame) in frames.iter_mut().enumerate().rev() {
        let decode = if place < early { start + place as i64 * step } else { frame.decode };
        frame.decode = decode.min(frame.present).min(next - 1);
        next = frame.decode;
    }
}

fn units<'a>(stream: usize, frames: &'a [Frame]) -> Result<Vec<Unit<'a>>> {
    // A player works out the times of a unit's later frames, so they must follow with no gap but for rounding.
    let runs = frames.chunk_by(|frame, next| {
        frame.track.codec == Codec::Aac && next.decode.abs_diff(frame.decode + i64::from(frame.duration)) <= 2
    });
    let units = runs.flat_map(|run| run.chunks(FRAMES_A_UNIT)).map(|frames| Unit::new(stream, frames));
    let mut units: Vec<_> = units.collect::<Result<_>>()?;
    // Padding alone does not advance the counter, so the largest unit spreads its last bytes over more packets.
    let packets: usize = units.iter().map(|unit| unit.packets).sum();
    if let Some(largest) = units.iter_mut().max_by_key(|unit| unit.payload_size) {
        largest.packets += packets.next_multiple_of(COUNTER_PERIOD) - packets;
        ensure(largest.packets <= largest.size(), Error::Malformed("a fragment is too small to hold a frame"))?;
    }
    Ok(units)
}

/// Each frame of the picture carries a PCR. This adds more where the frames are far apart.
fn add_references(picture: &mut Vec<Unit>, segment_end: i64) {
    let mut spare = MOST_REFERENCES;
    let mut units = std::mem::take(picture).into_iter().peekable();
    while let Some(unit) = units.next() {
        let start = unit.decode;
        let end = units.peek().map_or(segment_end, |next| next.decode);
        picture.push(unit);
        let times = (start..end).step_by(REFERENCE_INTERVAL as usize).skip(1);
        for decode in times.take(if end - start <= LONGEST_PAUSE { spare } else { 0 }) {
            spare -= 1;
            picture.push(Unit { stream: 0, frames: &[], decode, marks: Marks::default(), payload_size: 0, packets: 1 });
        }
    }
}

impl<'a> Unit<'a> {
    fn new(stream: usize, frames: &'a [Frame]) -> Result<Self> {
        let first = &frames[0];
        let is_picture = first.track.kind == Kind::Picture;
        let marks = Marks { reference: is_picture.then_some(first.decode - BUFFERING), is_key: first.is_key };
        let mut payload_size = 0;
        put_payload(frames, &mut |bytes| payload_size += bytes.len())?;
        let unit = Self { stream, frames, decode: first.decode, marks, payload_size, packets: 0 };
        Ok(Self { packets: (unit.size() + marks.size()).div_ceil(PAYLOAD_SIZE), ..unit })
    }

    fn is_reordered(&self) -> bool {
        self.frames[0].present != self.decode
    }

    fn times_size(&self) -> usize {
        if self.is_reordered() { 10 } else { 5 }
    }

    fn size(&self) -> usize {
        9 + self.times_size() + self.payload_size
    }

    fn write(&self, out: &mut Vec<u8>, writer: &mut Writer, stream_type: u8) -> Result<()> {
        const ALIGNED: u8 = 0x84;
        let Some(first) = self.frames.first() else {
            writer.put_reference(out, self.decode - BUFFERING);
            return Ok(());
        };
        let id = match stream_type {
            stream::H264 | stream::HEVC => 0xe0,
            stream::AC3 | stream::EAC3 => 0xbd,
            _ => 0xc0,
        };
        // Zero means that the size is not stated, which a large frame of the picture needs.
        let [high, low] = u16::try_from(self.size() - 6).unwrap_or(0).to_be_bytes();
        let times = if self.is_reordered() { 0b11 } else { 0b10 };
        writer.begin(self.size(), self.packets, self.marks);
        writer.put(out, &[0, 0, 1, id, high, low, ALIGNED, times << 6, self.times_size() as u8]);
        writer.put(out, &clock::write(times, first.present));
        if self.is_reordered() {
            writer.put(out, &clock::write(1, self.decode));
        }
        put_payload(self.frames, &mut |bytes| writer.put(out, bytes))
    }
}

/// Gives the frames to `put` piece by piece, framed as MPEG-TS wants them.
fn put_payload(frames: &[Frame], put: &mut impl FnMut(&[u8])) -> Result<()> {
    for frame in frames {
        match framing(frame.track)? {
            Framing::Verbatim(_) => put(frame.data),
            Framing::H264(config) => config.convert(frame.data, frame.is_key, put)?,
            Framing::Aac(config) => {
                put(&config.header(frame.data.len()).ok_or(Error::Malformed("a frame of AAC is too long"))?);
                put(frame.data);
            }
        }
    }
    Ok(())
}
