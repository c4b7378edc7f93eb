//! The sample entry: the box that names a track's codec and holds its configuration.

use crate::codecs::{aac, h264};
use crate::error::{Error, Result, take};
use crate::mp4::boxes::{self, Child, Name};
use crate::track::{Codec, Framing, Kind, Track};
use bytes::{Buf, BufMut, Bytes};

const PICTURE_FIELDS_SIZE: usize = 78;
const SOUND_FIELDS_SIZE: usize = 28;

const STREAM_DESCRIPTOR: u8 = 3;
const DECODER_DESCRIPTOR: u8 = 4;
const CONFIG_DESCRIPTOR: u8 = 5;
const MPEG4_AUDIO: u8 = 0x40;

/// The track that an entry describes.
pub fn read(kind: Kind, timescale: u32, entry: &Child) -> Result<Track> {
    let mut track = Track::new(kind, Codec::Other, timescale);
    track.entry = Some(Bytes::copy_from_slice(entry.whole));
    let mut body = entry.body;
    if kind == Kind::Picture {
        let mut size = &take(&mut body, PICTURE_FIELDS_SIZE)?[24..];
        track.size = Some((size.get_u16(), size.get_u16()));
    } else {
        // QuickTime's later versions have more fields.
        let version = take(&mut body, SOUND_FIELDS_SIZE)?[9];
        take(&mut body, [0, 16, 36].get(usize::from(version)).copied().unwrap_or(0))?;
    }
    match (kind, &entry.name) {
        (_, b"encv" | b"enca" | b"drmi" | b"drms") => return Err(Error::Encrypted),
        (Kind::Picture, b"avc1" | b"avc3") => {
            track.codec = Codec::H264;
            track.framing = Some(Framing::H264(h264::Config::read(boxes::require(body, b"avcC")?)?));
        }
        (Kind::Picture, b"hvc1" | b"hev1") => track.codec = Codec::Hevc,
        (Kind::Picture, b"vp09") => track.codec = Codec::Vp9,
        (Kind::Picture, b"av01") => track.codec = Codec::Av1,
        (Kind::Sound, b"Opus") => track.codec = Codec::Opus,
        (Kind::Sound, b"mp4a") => {
            if let Some(config) = boxes::find(body, b"esds")?.map(aac_config).transpose()?.flatten() {
                track.codec = Codec::Aac;
                track.framing = aac::Config::read(config).map(Framing::Aac);
            }
        }
        _ => {}
    }
    Ok(track)
}

/// The AudioSpecificConfig in an `esds` box, if the codec is AAC.
fn aac_config(mut esds: &[u8]) -> Result<Option<&[u8]>> {
    take(&mut esds, 4)?;
    let Some(mut stream) = descriptor(esds, STREAM_DESCRIPTOR)? else { return Ok(None) };
    let flags = take(&mut stream, 3)?[2];
    take(&mut stream, if flags & 0x80 != 0 { 2 } else { 0 })?;
    let url_size = if flags & 0x40 != 0 { stream.try_get_u8()? } else { 0 };
    take(&mut stream, usize::from(url_size) + if flags & 0x20 != 0 { 2 } else { 0 })?;
    let Some(mut decoder) = descriptor(stream, DECODER_DESCRIPTOR)? else { return Ok(None) };
    match take(&mut decoder, 13)?[0] {
        MPEG4_AUDIO | 0x66..=0x68 => descriptor(decoder, CONFIG_DESCRIPTOR),
        _ => Ok(None),
    }
}

/// The body of the descriptor at the start of `bytes`, if it has that tag.
fn descriptor(mut bytes: &[u8], tag: u8) -> Result<Option<&[u8]>> {
    if bytes.try_get_u8() != Ok(tag) {
        return Ok(None);
    }
    let mut size = 0;
    for _ in 0..4 {
        let byte = bytes.try_get_u8()?;
        size = size << 7 | usize::from(byte & 0x7f);
        if byte < 0x80 {
            break;
        }
    }
    Ok(Some(&bytes[..size.min(bytes.len())]))
}

fn with_descriptor(tag: u8, body: &[u8]) -> Vec<u8> {
    let size = [21, 14, 7, 0].map(|shift| (body.len() >> shift) as u8 & 0x7f | if shift > 0 { 0x80 } else { 0 });
    [&[tag][..], &size, body].concat()
}

/// The track of a picture that came without an entry. `config` is the name and the body of the codec's own box.
pub fn picture(name: &Name, timescale: u32, (width, height): (u16, u16), config: (&Name, &[u8])) -> Result<Track> {
    const DOTS_AN_INCH: u32 = 72 << 16;
    let mut fields = vec![0; 16];
    fields.put_u16(width);
    fields.put_u16(height);
    [DOTS_AN_INCH, DOTS_AN_INCH, 0].into_iter().for_each(|field| fields.put_u32(field));
    // One frame a sample, no name for the encoder, 24 bits of colour and no palette.
    fields.put_u16(1);
    fields.put_bytes(0, 32);
    fields.put_u16(24);
    fields.put_i16(-1);
    build(Kind::Picture, name, timescale, &fields, config)
}

/// The track of a sound that came without an entry.
pub fn sound(name: &Name, rate: u32, channels: u16, config: (&Name, &[u8])) -> Result<Track> {
    let mut fields = vec![0; 8];
    [channels, 16, 0, 0, rate.try_into().unwrap_or(0), 0].into_iter().for_each(|field| fields.put_u16(field));
    build(Kind::Sound, name, rate, &fields, config)
}

/// The track of AAC with that AudioSpecificConfig.
pub fn aac(rate: u32, channels: u16, config: &[u8]) -> Result<Track> {
    const AUDIO_STREAM: u8 = 0x15;
    const PLAIN_SYNC_LAYER: &[u8] = &[6, 1, 2];
    let decoder = [&[MPEG4_AUDIO, AUDIO_STREAM][..], &[0; 11], &with_descriptor(CONFIG_DESCRIPTOR, config)].concat();
    let stream = [&[0; 3][..], &with_descriptor(DECODER_DESCRIPTOR, &decoder), PLAIN_SYNC_LAYER].concat();
    let esds = [&[0; 4][..], &with_descriptor(STREAM_DESCRIPTOR, &stream)].concat();
    sound(b"mp4a", rate, channels, (b"esds", &esds))
}

fn build(kind: Kind, name: &Name, timescale: u32, fields: &[u8], config: (&Name, &[u8])) -> Result<Track> {
    let mut whole = Vec::new();
    boxes::write(&mut whole, name, |out| {
        // The samples are in this file, which is the first data reference.
        out.put_u64(1);
        out.put_slice(fields);
        boxes::write(out, config.0, |out| out.put_slice(config.1));
    });
    read(kind, timescale, &Child { name: *name, start: 0, whole: &whole, body: &whole[8..] })
}
