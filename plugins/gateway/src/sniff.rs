//! Tells what bytes are by their start. What a site says of them is never passed on.

/// How many bytes are judged.
pub const SNIFFED_BYTES: usize = 512;
const TS_PACKET: usize = 188;

/// A kind of media, as a player is told of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MediaType {
    pub extension: &'static str,
    pub content_type: &'static str,
}

impl MediaType {
    pub const MP4: Self = Self::new("mp4", "video/mp4");
    pub const MPEG_TS: Self = Self::new("ts", "video/mp2t");
    pub const PLAYLIST: Self = Self::new("m3u8", "application/vnd.apple.mpegurl");

    pub const fn new(extension: &'static str, content_type: &'static str) -> Self {
        Self { extension, content_type }
    }

    pub fn of(start: &[u8]) -> Option<Self> {
        let text_at = |at: usize| start.get(at..at + 4).unwrap_or_default();
        Some(match start {
            _ if matches!(text_at(4), b"ftyp" | b"styp" | b"moov" | b"moof" | b"mdat" | b"wide") => Self::MP4,
            _ if is_text(start) => return None,
            [0x1a, 0x45, 0xdf, 0xa3, ..] => Self::new("webm", "video/webm"),
            [0x47, ..] if start.iter().step_by(TS_PACKET).take(3).all(|&sync| sync == 0x47) => Self::MPEG_TS,
            [b'F', b'L', b'V', 1, ..] => Self::new("flv", "video/x-flv"),
            [0x30, 0x26, 0xb2, 0x75, ..] => Self::new("wmv", "video/x-ms-asf"),
            [b'O', b'g', b'g', b'S', ..] => Self::new("ogg", "audio/ogg"),
            [b'f', b'L', b'a', b'C', ..] => Self::new("flac", "audio/flac"),
            _ if text_at(8) == b"WAVE" => Self::new("wav", "audio/wav"),
            _ if text_at(8) == b"AVI " => Self::new("avi", "video/x-msvideo"),
            _ => return Self::of_bare_sound(start),
        })
    }

    /// AAC or MP3 frames, perhaps behind an ID3 tag.
    fn of_bare_sound(start: &[u8]) -> Option<Self> {
        let tag_bytes = match start {
            [b'I', b'D', b'3', _, _, _, size @ ..] => {
                10 + size.iter().take(4).fold(0, |sum, &byte| sum << 7 | usize::from(byte))
            }
            [0xff, 0xe2..=0xfd, ..] => 0,
            _ => return None,
        };
        Some(match start.get(tag_bytes..) {
            Some([0xff, 0xf0 | 0xf1 | 0xf8 | 0xf9, ..]) => Self::new("aac", "audio/aac"),
            _ => Self::new("mp3", "audio/mpeg"),
        })
    }
}

/// Whether it is a page, JSON or the like. Every media format has a control byte near its start.
pub fn is_text(start: &[u8]) -> bool {
    start.iter().take(SNIFFED_BYTES).all(|byte| !byte.is_ascii_control() || byte.is_ascii_whitespace())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn media_is_known_by_its_start_and_a_page_is_not_media() {
        let cases: [(&str, &[u8], Option<&str>); 8] = [
            ("MP4", b"\0\0\0\x18ftypmp42", Some("mp4")),
            ("WebM", b"\x1a\x45\xdf\xa3\x01", Some("webm")),
            ("MPEG-TS", b"\x47\x40\x00\x10", Some("ts")),
            ("AAC behind a tag", b"ID3\x04\0\0\0\0\0\x01a\xff\xf1", Some("aac")),
            ("MP3", b"\xff\xfb\x90\x00", Some("mp3")),
            ("a page", b"<!doctype html>\r\n", None),
            ("text that starts like MPEG-TS", b"Go away", None),
            ("an archive", b"PK\x03\x04", None),
        ];
        for (name, start, extension) in cases {
            assert_eq!(MediaType::of(start).map(|it| it.extension), extension, "{name}");
        }
    }
}
