//! Reading one track of a transport stream. Its samples keep their framing, since they go into MPEG-TS again.

use crate::error::{Error, Result, ensure, take};
use crate::samples::{self, Sample, Samples, infer_durations};
use crate::track::{Codec, Framing, Kind, Track};
use crate::ts::tables::{self, stream};
use crate::ts::{adts, clock, packets};
use bytes::Buf;

/// The fields of a PES header that come before its own size.
const FIXED_HEADER_SIZE: usize = 9;

pub fn is_ts(bytes: &[u8]) -> bool {
    bytes.first() == Some(&packets::SYNC)
}

/// `head` holds the tables: it is the init segment where there is one, and else the fragment itself.
pub fn samples(kind: Kind, head: &[u8], fragment: &[u8]) -> Result<Samples> {
    let streams = tables::read(head)?;
    ensure(streams.iter().all(|(stream_type, _)| !stream::ENCRYPTED.contains(stream_type)), Error::Encrypted)?;
    let found = streams.iter().find_map(|&(stream_type, pid)| Some((stream_type, pid, codec(kind, stream_type)?)));
    let (stream_type, pid, codec) = found.ok_or_else(|| kind.missing())?;

    let mut reader = Reader { data: Vec::with_capacity(fragment.len()), list: Vec::new(), unit: None };
    for packet in packets::read(fragment).filter(|packet| packet.pid == pid) {
        reader.packet(&packet)?;
    }
    reader.end_unit()?;
    let Reader { mut data, mut list, .. } = reader;
    data.shrink_to_fit();
    if codec == Codec::Aac {
        return adts::samples(data.into(), list.iter().map(|sample| (sample.bytes.start, sample.present())));
    }
    list.retain(|sample| !sample.bytes.is_empty());
    infer_durations(&mut list);
    let track = Track { framing: Some(Framing::Verbatim(stream_type)), ..Track::new(kind, codec, clock::TIMESCALE) };
    Ok(Samples::new(track, list, data.into()))
}

fn codec(kind: Kind, stream_type: u8) -> Option<Codec> {
    match (kind, stream_type) {
        (Kind::Picture, stream::H264) => Some(Codec::H264),
        (Kind::Picture, stream::HEVC) => Some(Codec::Hevc),
        (Kind::Sound, stream::AAC) => Some(Codec::Aac),
        (Kind::Sound, stream::MPEG1_AUDIO | stream::MPEG2_AUDIO | stream::AC3 | stream::EAC3) => Some(Codec::Other),
        _ => None,
    }
}

/// The PES packet that is being gathered.
struct Unit {
    /// Where its payload goes in the data.
    start: usize,
    /// As much of its header as has come.
    header: Vec<u8>,
    is_key: bool,
}

/// Gathers the payloads of the PES packets. Each that has a time begins a sample.
struct Reader {
    data: Vec<u8>,
    list: Vec<Sample>,
    unit: Option<Unit>,
}

impl Reader {
    fn packet(&mut self, packet: &packets::Packet) -> Result<()> {
        ensure(!packet.is_scrambled, Error::Encrypted)?;
        if packet.starts_unit {
            self.end_unit()?;
            let mut header = self.unit.take().map(|unit| unit.header).unwrap_or_default();
            header.clear();
            self.unit = Some(Unit { start: self.data.len(), header, is_key: packet.is_key });
        }
        let Some(Unit { header, .. }) = &mut self.unit else { return Ok(()) };
        let mut payload = packet.payload;
        while header.len() < FIXED_HEADER_SIZE + header.get(FIXED_HEADER_SIZE - 1).map_or(0, |&size| size.into()) {
            let Some(&byte) = payload.split_off_first() else { break };
            header.push(byte);
        }
        self.data.extend_from_slice(payload);
        Ok(())
    }

    fn end_unit(&mut self) -> Result<()> {
        let Some(unit) = &self.unit else { return Ok(()) };
        let mut header = &unit.header[..];
        ensure(take(&mut header, 4)?.starts_with(&[0, 0, 1]), Error::Malformed("a PES packet has no start code"))?;
        let stated_size = usize::from(header.try_get_u16()?);
        if stated_size > 0 {
            self.data.truncate(unit.start + stated_size.saturating_sub(header.len()));
        }
        let time_count = match take(&mut header, 3)?[1] >> 6 {
            0b10 => 1,
            0b11 => 2,
            _ => 0,
        };
        let mut times = take(&mut header, 5 * time_count)?.as_chunks().0.iter().map(clock::read);
        let Some(present) = times.next() else {
            if let Some(last) = self.list.last_mut() {
                last.bytes.end = self.data.len();
            }
            return Ok(());
        };
        let decode = times.next().unwrap_or(present);
        let decode = self.list.last().map_or(decode, |last| clock::unwrapped(decode, last.decode));
        let offset = (clock::unwrapped(present, decode) - decode).try_into();
        let offset = offset.map_err(|_| Error::Malformed("a frame is presented hours from its decoding"))?;
        let bytes = unit.start..self.data.len();
        samples::push(&mut self.list, Sample { decode, offset, duration: 0, is_key: unit.is_key, bytes })
    }
}
