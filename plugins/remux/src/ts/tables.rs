//! The two tables that say what a transport stream holds: the PAT names the PID of the PMT, which lists the streams.

use crate::error::{Error, Result, take};
use crate::ts::packets::{self, COUNTER_PERIOD, Marks, PAYLOAD_SIZE, Writer};
use bytes::{Buf, BufMut};

/// The types of stream.
pub mod stream {
    pub const MPEG1_AUDIO: u8 = 0x03;
    pub const MPEG2_AUDIO: u8 = 0x04;
    pub const AAC: u8 = 0x0f;
    pub const H264: u8 = 0x1b;
    pub const HEVC: u8 = 0x24;
    pub const AC3: u8 = 0x81;
    pub const EAC3: u8 = 0x87;
    /// AC-3, E-AC-3, AAC and H.264 under HLS's `SAMPLE-AES`.
    pub const ENCRYPTED: [u8; 4] = [0xc1, 0xc2, 0xcf, 0xdb];
}

const PAT_PID: u16 = 0;
const PMT_PID: u16 = 0x1000;
const PAT: u8 = 0;
const PMT: u8 = 2;
const PROGRAM: u16 = 1;
const PID_MASK: u16 = 0x1fff;
const SIZE_MASK: u16 = 0x0fff;
const CRC: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_MPEG_2);

/// The PID of the stream at that place in the output. The first carries the PCR.
pub fn pid(place: usize) -> u16 {
    0x100 + place as u16
}

/// The type and the PID of each stream of the first program.
pub fn read(bytes: &[u8]) -> Result<Vec<(u8, u16)>> {
    let pat = section(bytes, PAT_PID)?;
    // Number 0 is no program, but the network's own table.
    let program = pat.as_chunks::<4>().0.iter().find(|program| program[..2] != [0, 0]);
    let &[_, _, high, low] = program.ok_or(Error::Malformed("a transport stream has no program"))?;
    let pmt = section(bytes, u16::from_be_bytes([high, low]) & PID_MASK)?;
    let mut pmt = &pmt[..];
    take(&mut pmt, 2)?;
    let mut streams = Vec::new();
    loop {
        let descriptors_size = pmt.try_get_u16()? & SIZE_MASK;
        take(&mut pmt, descriptors_size.into())?;
        if pmt.is_empty() {
            return Ok(streams);
        }
        streams.push((pmt.try_get_u8()?, pmt.try_get_u16()? & PID_MASK));
    }
}

/// The first table with that PID, without its header and its checksum.
fn section(bytes: &[u8], pid: u16) -> Result<Vec<u8>> {
    /// A table has at most 1,024 bytes.
    const MOST_PACKETS: usize = 8;
    let packets = packets::read(bytes).filter(|packet| packet.pid == pid).skip_while(|packet| !packet.starts_unit);
    let unit: Vec<u8> = packets.take(MOST_PACKETS).flat_map(|packet| packet.payload).copied().collect();
    let mut unit = &unit[..];
    let skipped = unit.try_get_u8().map_err(|_| Error::Malformed("a transport stream does not list its tracks"))?;
    take(&mut unit, usize::from(skipped) + 1)?;
    let size = unit.try_get_u16()? & SIZE_MASK;
    let mut section = take(&mut unit, usize::from(size).saturating_sub(4))?;
    take(&mut section, 5)?;
    Ok(section.to_vec())
}

/// Writes both tables in one packet each, so their counters run on if they are the segment's number.
pub fn write(out: &mut Vec<u8>, number: u64, stream_types: &[u8]) {
    let counter = (number % COUNTER_PERIOD as u64) as usize;
    let pat = [PROGRAM, !PID_MASK | PMT_PID].map(u16::to_be_bytes);
    write_section(out, Writer::new(PAT_PID, counter), PAT, pat.as_flattened());

    let mut pmt = [!PID_MASK | pid(0), !SIZE_MASK].map(u16::to_be_bytes).concat();
    for (place, &stream_type) in stream_types.iter().enumerate() {
        pmt.put_u8(stream_type);
        pmt.put_u16(!PID_MASK | pid(place));
        pmt.put_u16(!SIZE_MASK);
    }
    write_section(out, Writer::new(PMT_PID, counter), PMT, &pmt);
}

fn write_section(out: &mut Vec<u8>, mut writer: Writer, table: u8, body: &[u8]) {
    const ONLY_SECTION_OF_VERSION_0: [u8; 3] = [0xc1, 0, 0];
    let mut unit = vec![0, table];
    unit.put_u16(0xb000 | (body.len() as u16 + 9));
    unit.put_u16(PROGRAM);
    unit.put_slice(&ONLY_SECTION_OF_VERSION_0);
    unit.put_slice(body);
    unit.put_u32(CRC.checksum(&unit[1..]));
    unit.resize(PAYLOAD_SIZE, 0xff);
    writer.begin(PAYLOAD_SIZE, 1, Marks::default());
    writer.put(out, &unit);
}
