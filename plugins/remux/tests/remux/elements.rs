//! Makes WebM files.

pub fn element(id: u32, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&id.to_be_bytes()[id.leading_zeros() as usize / 8..], &(0x4000 | body.len() as u16).to_be_bytes(), &body].concat()
}

const OPEN_SEGMENT: &[u8] = b"\x1a\x45\xdf\xa3\x80\x18\x53\x80\x67\xff";

/// The `Info` and `Tracks` of a file with Opus, whose lead-in is 6.5 ms.
pub fn opus_tracks(more: &[u8]) -> Vec<u8> {
    let head = element(0x63a2, &[b"OpusHead\x01\x02\x38\x01\x80\xbb\0\0\0\0\0"]);
    tracks(2, &[&element(0x86, &[b"A_OPUS"]), &head, &element(0x56aa, &[&6_500_000u32.to_be_bytes()]), more])
}

pub fn vp9_tracks() -> Vec<u8> {
    let video = element(0xe0, &[&element(0xb0, &[&[128]]), &element(0xba, &[&[72]])]);
    tracks(1, &[&element(0x86, &[b"V_VP9"]), &video])
}

fn tracks(track_type: u8, parts: &[&[u8]]) -> Vec<u8> {
    let entry = element(0xae, &[&element(0xd7, &[&[1]]), &element(0x83, &[&[track_type]]), &parts.concat()]);
    [element(0x1549_a966, &[&element(0x4489, &[&2000f32.to_be_bytes()])]), element(0x1654_ae6b, &[&entry])].concat()
}

pub fn init(tracks: &[u8]) -> Vec<u8> {
    [OPEN_SEGMENT, tracks].concat()
}

/// A cluster whose size is left open.
pub fn cluster(milliseconds: u16, blocks: &[&[u8]]) -> Vec<u8> {
    [&b"\x1f\x43\xb6\x75\xff"[..], &element(0xe7, &[&milliseconds.to_be_bytes()]), &blocks.concat()].concat()
}

pub fn simple_block(milliseconds: u8, flags: u8, body: &[&[u8]]) -> Vec<u8> {
    element(0xa3, &[&[0x81, 0, milliseconds, flags], &body.concat()])
}

/// A block of one frame, in a group.
pub fn group(milliseconds: u8, is_key: bool, frame: &[u8]) -> Vec<u8> {
    let reference = if is_key { Vec::new() } else { element(0xfb, &[&[0xff]]) };
    element(0xa0, &[&element(0xa1, &[&[0x81, 0, milliseconds, 0], frame]), &reference])
}

/// A file of two seconds, with a cluster of those blocks for each.
pub fn file(tracks: &[u8], blocks: &[&[u8]]) -> Vec<u8> {
    let cues = |first: usize| {
        let point = |second: u16| {
            let position = (first + usize::from(second) * cluster(0, blocks).len()) as u16;
            let positions = element(0xb7, &[&element(0xf7, &[&[1]]), &element(0xf1, &[&position.to_be_bytes()])]);
            element(0xbb, &[&element(0xb3, &[&(second * 1000).to_be_bytes()]), &positions])
        };
        element(0x1c53_bb6b, &[&point(0), &point(1)])
    };
    [init(tracks), cues(tracks.len() + cues(0).len()), cluster(0, blocks), cluster(1000, blocks)].concat()
}
