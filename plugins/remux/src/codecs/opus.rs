//! Opus, as RFC 6716 and RFC 7845 define it.

use crate::error::{Result, take};
use bytes::{Buf, BufMut};

/// Opus counts time at this rate, whatever was encoded.
pub const RATE: u32 = 48_000;
/// Every packet lasts a multiple of this.
pub const SHORTEST_TICKS: i64 = 120;

/// How long a packet lasts, by its table of contents.
pub fn packet_ticks(packet: &[u8]) -> u32 {
    let Some(contents) = packet.first() else { return 0 };
    let frame_ticks = match usize::from(contents >> 3) {
        silk @ 0..12 => [480, 960, 1920, 2880][silk % 4],
        hybrid @ 12..16 => [480, 960][hybrid % 2],
        celt => [120, 240, 480, 960][celt % 4],
    };
    let frames = match contents & 3 {
        0 => 1,
        1 | 2 => 2,
        _ => packet.get(1).map_or(0, |count| count & 0x3f),
    };
    frame_ticks * u32::from(frames)
}

/// Turns WebM's `OpusHead` into the body of MP4's `dOps` box, which has the same fields in the other byte order.
pub fn mp4_config(mut head: &[u8]) -> Result<Vec<u8>> {
    take(&mut head, b"OpusHead\x01".len())?;
    let mut config = vec![0, head.try_get_u8()?];
    config.put_u16(head.try_get_u16_le()?);
    config.put_u32(head.try_get_u32_le()?);
    config.put_i16(head.try_get_i16_le()?);
    config.put_slice(head);
    Ok(config)
}
