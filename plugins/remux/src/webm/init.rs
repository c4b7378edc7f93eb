//! Reading the `Info` and `Tracks` elements, and describing a track as MP4 does.

use crate::codecs::{aac, opus};
use crate::error::{Error, Result, ensure, unsupported};
use crate::mp4::entry;
use crate::time::{Time, bounded};
use crate::track::{Kind, Track};
use crate::webm::ebml::{self, INFO, TRACKS, find, find_float, find_unsigned};

const TIMESTAMP_SCALE: u32 = 0x2a_d7b1;
const DURATION: u32 = 0x4489;
const TRACK_ENTRY: u32 = 0xae;
const TRACK_NUMBER: u32 = 0xd7;
const TRACK_TYPE: u32 = 0x83;
const DEFAULT_DURATION: u32 = 0x23_e383;
const CODEC_ID: u32 = 0x86;
const CODEC_PRIVATE: u32 = 0x63a2;
const CODEC_DELAY: u32 = 0x56aa;
const CONTENT_ENCODINGS: u32 = 0x6d80;
const CONTENT_ENCODING: u32 = 0x6240;
const CONTENT_ENCRYPTION: u32 = 0x5035;
const VIDEO: u32 = 0xe0;
const PIXEL_WIDTH: u32 = 0xb0;
const PIXEL_HEIGHT: u32 = 0xba;
const COLOUR: u32 = 0x55b0;
const MATRIX: u32 = 0x55b1;
const BITS_PER_CHANNEL: u32 = 0x55b2;
const RANGE: u32 = 0x55b9;
const TRANSFER: u32 = 0x55ba;
const PRIMARIES: u32 = 0x55bb;
const AUDIO: u32 = 0xe1;
const CHANNELS: u32 = 0x9f;

const PICTURE_TIMESCALE: u32 = 90_000;

#[derive(Clone, Debug)]
pub struct Init {
    pub track: Track,
    pub number: u64,
    /// The nanoseconds in one tick of the file's timestamps.
    scale: u32,
    pub frame_duration: Option<Time>,
    pub duration: Option<Time>,
}

impl Init {
    /// Reads the start of a file.
    pub fn read(kind: Kind, head: &[u8]) -> Result<Self> {
        Self::new(kind, find(head, INFO)?, find(head, TRACKS)?)
    }

    pub fn new(kind: Kind, info: Option<&[u8]>, tracks: Option<&[u8]>) -> Result<Self> {
        let info = info.unwrap_or_default();
        let scale = u32::try_from(find_unsigned(info, TIMESTAMP_SCALE)?.unwrap_or(1_000_000)).unwrap_or(0);
        ensure(scale > 0, Error::Malformed("its timestamps have no usable scale"))?;
        let entry = find_entry(kind, tracks.unwrap_or_default())?;
        if let Some(encodings) = find(entry, CONTENT_ENCODINGS)? {
            let is_encrypted =
                find(find(encodings, CONTENT_ENCODING)?.unwrap_or_default(), CONTENT_ENCRYPTION)?.is_some();
            return Err(if is_encrypted { Error::Encrypted } else { unsupported("a compressed track of Matroska") });
        }
        let time = |id| Ok::<_, Error>(find_unsigned(entry, id)?.map(|nanoseconds| Time(bounded(nanoseconds))));
        let lead_in = time(CODEC_DELAY)?.unwrap_or_default();
        Ok(Self {
            track: Track { lead_in, ..track(kind, entry)? },
            number: find_unsigned(entry, TRACK_NUMBER)?.ok_or(Error::Malformed("a track has no number"))?,
            scale,
            frame_duration: time(DEFAULT_DURATION)?,
            duration: find_float(info, DURATION)?.map(|ticks| Time(bounded((ticks * f64::from(scale)) as i64))),
        })
    }

    pub fn time(&self, timestamp: impl Into<i128>) -> Time {
        Time(bounded(timestamp.into() * i128::from(self.scale)))
    }
}

fn find_entry(kind: Kind, tracks: &[u8]) -> Result<&[u8]> {
    let track_type = match kind {
        Kind::Picture => 1,
        Kind::Sound => 2,
    };
    for entry in ebml::all(tracks, TRACK_ENTRY) {
        let entry = entry?;
        if find_unsigned(entry, TRACK_TYPE)? == Some(track_type) {
            return Ok(entry);
        }
    }
    Err(kind.missing())
}

fn track(kind: Kind, entry: &[u8]) -> Result<Track> {
    let codec = find(entry, CODEC_ID)?.unwrap_or_default().split(|&byte| byte == 0).next().unwrap_or_default();
    let private = find(entry, CODEC_PRIVATE)?.unwrap_or_default();
    let video = find(entry, VIDEO)?.unwrap_or_default();
    let side = |id| Ok::<_, Error>(find_unsigned(video, id)?.unwrap_or(0) as u16);
    let size = (side(PIXEL_WIDTH)?, side(PIXEL_HEIGHT)?);
    let channels = find_unsigned(find(entry, AUDIO)?.unwrap_or_default(), CHANNELS)?.unwrap_or(1) as u16;
    let picture =
        |name, config_name, config: &[u8]| entry::picture(name, PICTURE_TIMESCALE, size, (config_name, config));
    match (kind, codec) {
        (Kind::Picture, b"V_VP9") => picture(b"vp09", b"vpcC", &vp9_config(private, video, size)?),
        (Kind::Picture, b"V_AV1") => picture(b"av01", b"av1C", private),
        (Kind::Picture, b"V_MPEG4/ISO/AVC") => picture(b"avc1", b"avcC", private),
        (Kind::Picture, b"V_MPEGH/ISO/HEVC") => picture(b"hvc1", b"hvcC", private),
        (Kind::Sound, b"A_OPUS") => entry::sound(b"Opus", opus::RATE, channels, (b"dOps", &opus::mp4_config(private)?)),
        (Kind::Sound, b"A_AAC") if let Some(config) = aac::Config::read(private) => {
            entry::aac(config.rate(), channels, private)
        }
        _ => Err(unsupported(format!("the codec {} in WebM", codec[..codec.len().min(32)].escape_ascii()))),
    }
}

/// The body of a `vpcC` box. WebM need not state any of it, and a decoder goes by the frames' own headers.
fn vp9_config(private: &[u8], video: &[u8], (width, height): (u16, u16)) -> Result<[u8; 12]> {
    const UNSPECIFIED: u8 = 2;
    const FULL_RANGE: u8 = 2;
    let feature = |id| private.as_chunks::<3>().0.iter().find(|it| it[..2] == [id, 1]).map(|&[_, _, value]| value);
    let colour = find(video, COLOUR)?.unwrap_or_default();
    let field = |id| Ok::<_, Error>(find_unsigned(colour, id)?.map(|value| value as u8));
    let depth = feature(3).or(field(BITS_PER_CHANNEL)?).filter(|&depth| depth > 8).unwrap_or(8);
    let profile = feature(1).unwrap_or(if depth > 8 { 2 } else { 0 });
    let level = feature(2).unwrap_or(match u32::from(width) * u32::from(height) {
        ..=2_228_224 => 41,
        2_228_225..=8_912_896 => 51,
        _ => 61,
    });
    let format = depth << 4 | (feature(4).unwrap_or(1) & 7) << 1 | u8::from(field(RANGE)? == Some(FULL_RANGE));
    let code = |id| Ok::<_, Error>(field(id)?.unwrap_or(UNSPECIFIED));
    Ok([1, 0, 0, 0, profile, level, format, code(PRIMARIES)?, code(TRANSFER)?, code(MATRIX)?, 0, 0])
}
