//! A strict reader of MPEG-TS that shares nothing with the crate's own.

use std::collections::HashMap;

pub const PICTURE: u16 = 0x100;
pub const SOUND: u16 = 0x101;
pub const WRAP: i64 = 1 << 33;

/// A PES packet.
pub struct Unit {
    pub pid: u16,
    pub present: i64,
    pub decode: i64,
    pub is_key: bool,
    pub payload: Vec<u8>,
}

/// The units and the PCRs of a stream, after checking its counters and sizes.
pub fn read(stream: &[u8]) -> (Vec<Unit>, Vec<i64>) {
    let (packets, []) = stream.as_chunks::<188>() else { panic!("a packet is cut short") };
    let mut counters = HashMap::new();
    let mut references = Vec::new();
    let mut units: Vec<(u16, bool, Vec<u8>)> = Vec::new();
    for packet in packets {
        assert_eq!(packet[0], 0x47);
        let pid = u16::from_be_bytes([packet[1], packet[2]]) & 0x1fff;
        let (adaptation, payload) =
            packet[4..].split_at(if packet[3] & 0x20 == 0 { 0 } else { 1 + packet[4] as usize });
        assert_eq!(packet[3] & 0x10 == 0, payload.is_empty());
        if let Some(before) = counters.insert(pid, packet[3] & 15) {
            assert_eq!(packet[3] & 15, (before + u8::from(!payload.is_empty())) & 15, "the counter of {pid:#x}");
        }
        let flags = adaptation.get(1).copied().unwrap_or(0);
        if flags & 0x10 != 0 {
            references.push(adaptation[2..7].iter().fold(0, |all, &byte| all << 8 | i64::from(byte)) >> 7);
        }
        if [PICTURE, SOUND].contains(&pid) {
            if packet[1] & 0x40 != 0 {
                units.push((pid, flags & 0x40 != 0, Vec::new()));
            }
            units.iter_mut().rfind(|unit| unit.0 == pid).unwrap().2.extend_from_slice(payload);
        }
    }
    (units.into_iter().map(|(pid, is_key, bytes)| unit(pid, is_key, &bytes)).collect(), references)
}

fn unit(pid: u16, is_key: bool, bytes: &[u8]) -> Unit {
    assert_eq!(bytes[..3], [0, 0, 1]);
    assert!([0, bytes.len() - 6].contains(&u16::from_be_bytes([bytes[4], bytes[5]]).into()));
    let time = |at: usize| {
        let bits = bytes[at..at + 5].iter().fold(0, |all, &byte| all << 8 | i64::from(byte));
        assert_eq!(bits & 0x1_0001_0001, 0x1_0001_0001, "the marker bits");
        (bits >> 33 & 7) << 30 | (bits >> 17 & 0x7fff) << 15 | bits >> 1 & 0x7fff
    };
    let decode = time(if bytes[7] & 0x40 == 0 { 9 } else { 14 });
    Unit { pid, present: time(9), decode, is_key, payload: bytes[9 + bytes[8] as usize..].to_vec() }
}

/// The frames behind the ADTS headers of a payload.
pub fn adts_frames(mut payload: &[u8]) -> Vec<&[u8]> {
    let mut frames = Vec::new();
    while let Some(&[0xff, 0xf1, _, a, b, c]) = payload.first_chunk() {
        let (frame, rest) = payload.split_at((u32::from_be_bytes([0, a, b, c]) >> 5 & 0x1fff) as usize);
        frames.push(&frame[7..]);
        payload = rest;
    }
    assert!(payload.is_empty());
    frames
}

/// How far `later` is after `earlier` on a clock that wraps.
pub fn apart(earlier: i64, later: i64) -> i64 {
    (later - earlier + WRAP / 2).rem_euclid(WRAP) - WRAP / 2
}

/// Packed audio: `count` frames of AAC at 48 kHz, behind a tag with their time.
pub fn packed_audio(ticks: i64, count: usize) -> Vec<u8> {
    let tag = b"ID3\x04\0\0\0\0\0\x3fPRIV\0\0\0\x35\0\0com.apple.streaming.transportStreamTimestamp\0";
    [&tag[..], &ticks.to_be_bytes(), &b"\xff\xf1\x4c\x80\x01\x9f\xfcsound".repeat(count)].concat()
}
