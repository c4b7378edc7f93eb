//! Reading AAC behind ADTS headers, from a transport stream or from HLS's packed audio, which is the bare frames behind
//! an ID3 tag that gives their time.

use crate::codecs::aac::{FRAME_TICKS, Header};
use crate::error::{Result, TRUNCATED, unsupported};
use crate::mp4::entry;
use crate::samples::{self, Sample, Samples};
use crate::time::{rescale, unrounded};
use crate::track::{Codec, Framing, Kind, Track};
use crate::ts::clock::{TIMESCALE, WRAP};
use crate::ts::tables::stream;
use bytes::{Buf, Bytes};

const TIME_OWNER: &[u8] = b"com.apple.streaming.transportStreamTimestamp\0";

pub fn is_packed(bytes: &[u8]) -> bool {
    bytes.starts_with(b"ID3") || Header::read(bytes).is_some()
}

pub fn packed_samples(fragment: Bytes) -> Result<Samples> {
    let mut start = 0;
    while let Some(size) = tag_size(&fragment[start..]) {
        start += size;
    }
    let tags = &fragment[..start];
    let owner = tags.windows(TIME_OWNER.len()).position(|window| window == TIME_OWNER);
    let owner = owner.ok_or_else(|| unsupported("packed audio that does not state its time"))?;
    let time = tags.get(owner + TIME_OWNER.len()..).ok_or(TRUNCATED)?.try_get_i64()?.rem_euclid(WRAP);
    if start < fragment.len() && Header::read(&fragment[start..]).is_none() {
        return Err(unsupported("packed audio that is not AAC"));
    }
    samples(fragment.slice(start..), [(0, time)])
}

/// The size of the ID3 tag at the start of `bytes`.
fn tag_size(bytes: &[u8]) -> Option<usize> {
    let [b'I', b'D', b'3', _, _, flags, size @ ..] = bytes.first_chunk::<10>()? else { return None };
    let size = size.iter().fold(0, |size, byte| size << 7 | usize::from(byte & 0x7f));
    let has_footer = flags & 0x10 != 0;
    Some(size + if has_footer { 20 } else { 10 }).filter(|&size| size <= bytes.len())
}

/// `times` holds rising positions in `data`, each with the time of the first frame from there on.
pub fn samples(data: Bytes, times: impl IntoIterator<Item = (usize, i64)>) -> Result<Samples> {
    let mut times = times.into_iter().peekable();
    let mut list: Vec<Sample> = Vec::new();
    let mut first_config = None;
    let mut position = 0;
    while let Some((start, header)) = next_frame(&data, position, !list.is_empty()) {
        let rate = first_config.get_or_insert(header.config).rate();
        let stated = std::iter::from_fn(|| times.next_if(|(position, _)| *position <= start)).last();
        let expected = list.last().map(Sample::end);
        let time = stated.map(|(_, time)| unrounded(rescale(time, TIMESCALE, rate), expected, rate)).or(expected);
        position = start + header.size;
        if let Some(decode) = time {
            let duration = header.frames * FRAME_TICKS * rate / header.config.rate();
            samples::push(&mut list, Sample { decode, offset: 0, duration, is_key: true, bytes: start..position })?;
        }
    }
    let track = match first_config {
        Some(config) => entry::aac(config.rate(), config.channels.into(), &config.bytes())?,
        None => Track::new(Kind::Sound, Codec::Aac, TIMESCALE),
    };
    Ok(Samples::new(Track { framing: Some(Framing::Verbatim(stream::AAC)), ..track }, list, data))
}

/// The first frame from `position` on. Other bytes can look like a header, so one that does not come right after a
/// frame must have a frame, a tag or nothing after it.
fn next_frame(data: &[u8], position: usize, follows_frame: bool) -> Option<(usize, Header)> {
    let mut start = position;
    while let Some(rest) = data.get(start..).filter(|rest| !rest.is_empty()) {
        let header = Header::read(rest).filter(|header| {
            let after = &rest[header.size..];
            follows_frame && start == position || matches!(after, [] | [0xff, 0xf0..=0xff, ..] | [b'I', b'D', b'3', ..])
        });
        if let Some(header) = header {
            return Some((start, header));
        }
        start += tag_size(rest).unwrap_or(1);
    }
    None
}
