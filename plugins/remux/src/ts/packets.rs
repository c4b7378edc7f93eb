//! Transport packets.

use crate::ts::clock;
use bytes::BufMut;

pub const SIZE: usize = 188;
pub const PAYLOAD_SIZE: usize = 184;
pub const SYNC: u8 = 0x47;
/// A stream's packets are counted modulo this, so that a player can tell when one is lost.
pub const COUNTER_PERIOD: usize = 16;

const STARTS_UNIT: u16 = 0x4000;
const HAS_PAYLOAD: u8 = 0x10;
const HAS_ADAPTATION: u8 = 0x20;
const RANDOM_ACCESS: u8 = 0x40;
const HAS_REFERENCE: u8 = 0x10;

pub struct Packet<'a> {
    pub pid: u16,
    pub starts_unit: bool,
    pub is_scrambled: bool,
    pub is_key: bool,
    pub payload: &'a [u8],
}

/// The packets that have a payload. Any that is damaged is passed over, as a player would.
pub fn read(bytes: &[u8]) -> impl Iterator<Item = Packet<'_>> {
    bytes.as_chunks::<SIZE>().0.iter().filter_map(|packet| {
        let [SYNC, high, low, flags, rest @ ..] = packet else { return None };
        let adaptation_size = if flags & HAS_ADAPTATION != 0 { 1 + usize::from(rest[0]) } else { 0 };
        let id = u16::from_be_bytes([*high, *low]);
        Some(Packet {
            pid: id & 0x1fff,
            starts_unit: id & STARTS_UNIT != 0,
            is_scrambled: flags >> 6 != 0,
            is_key: adaptation_size > 1 && rest[1] & RANDOM_ACCESS != 0,
            payload: rest.get(adaptation_size..).filter(|_| flags & HAS_PAYLOAD != 0)?,
        })
    })
}

/// What the first packet of a unit says, beside its payload.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    pub reference: Option<i64>,
    pub is_key: bool,
}

impl Marks {
    /// The bytes that they take from the payload.
    pub fn size(self) -> usize {
        match self {
            Self { reference: Some(_), .. } => 8,
            Self { is_key: true, .. } => 2,
            _ => 0,
        }
    }
}

/// Cuts the units of one stream into packets. A unit is a PES packet or a table.
pub struct Writer {
    pid: u16,
    counter: usize,
    /// Set until the unit's first packet is begun.
    marks: Option<Marks>,
    bytes_left: usize,
    packets_left: usize,
    /// What the packet that was begun still takes.
    room: usize,
}

impl Writer {
    pub fn new(pid: u16, counter: usize) -> Self {
        Self { pid, counter, marks: None, bytes_left: 0, packets_left: 0, room: 0 }
    }

    /// Begins a unit. There must be enough packets to hold its bytes, and a byte for each packet.
    pub fn begin(&mut self, bytes: usize, packets: usize, marks: Marks) {
        self.marks = Some(marks);
        self.bytes_left = bytes;
        self.packets_left = packets;
    }

    /// Writes the next bytes of the unit.
    pub fn put(&mut self, out: &mut Vec<u8>, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            if self.room == 0 {
                self.begin_packet(out);
            }
            let (now, later) = bytes.split_at(self.room.min(bytes.len()));
            out.extend_from_slice(now);
            self.room -= now.len();
            bytes = later;
        }
    }

    fn begin_packet(&mut self, out: &mut Vec<u8>) {
        let marks = self.marks.take();
        self.packets_left -= 1;
        self.room = (PAYLOAD_SIZE - marks.map_or(0, Marks::size)).min(self.bytes_left - self.packets_left);
        self.bytes_left -= self.room;
        let id = self.pid | if marks.is_some() { STARTS_UNIT } else { 0 };
        write_head(out, id, self.counter, self.room, marks.unwrap_or_default());
        self.counter += 1;
    }

    /// Writes a packet that holds only a PCR. Having no payload, it repeats the count of the one before.
    pub fn put_reference(&self, out: &mut Vec<u8>, ticks: i64) {
        write_head(
            out,
            self.pid,
            self.counter + COUNTER_PERIOD - 1,
            0,
            Marks { reference: Some(ticks), is_key: false },
        );
    }
}

/// Writes all of a packet but its payload.
fn write_head(out: &mut Vec<u8>, id: u16, counter: usize, payload_size: usize, marks: Marks) {
    let flag = |is_set: bool, flag: u8| if is_set { flag } else { 0 };
    let adaptation_size = PAYLOAD_SIZE - payload_size;
    let flags = flag(payload_size > 0, HAS_PAYLOAD) | flag(adaptation_size > 0, HAS_ADAPTATION);
    let [high, low] = id.to_be_bytes();
    out.extend_from_slice(&[SYNC, high, low, flags | (counter % COUNTER_PERIOD) as u8]);
    if adaptation_size == 0 {
        return;
    }
    let end = out.len() + adaptation_size;
    out.put_u8(adaptation_size as u8 - 1);
    if adaptation_size > 1 {
        out.put_u8(flag(marks.is_key, RANDOM_ACCESS) | flag(marks.reference.is_some(), HAS_REFERENCE));
        out.extend(marks.reference.into_iter().flat_map(clock::write_reference));
        out.resize(end, 0xff);
    }
}
