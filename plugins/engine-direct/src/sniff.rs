//! Tells media by its name, and confirms it by its first bytes.

use url::Url;

const FILE_EXTENSIONS: [&str; 19] = [
    "mp4", "m4v", "m4a", "mov", "webm", "mkv", "ogg", "ogv", "oga", "opus", "mp3", "aac", "flac", "wav", "avi", "flv",
    "ts", "wmv", "wma",
];

/// An offset, the bytes found there, and the containers that start so. The first is the usual one.
const SIGNATURES: [(usize, &[u8], &[&str]); 12] = [
    (4, b"ftyp", &["mp4", "m4a", "mov"]),
    (4, b"moov", &["mov", "mp4"]),
    (4, b"mdat", &["mov", "mp4"]),
    (4, b"wide", &["mov"]),
    (0, b"\x1a\x45\xdf\xa3", &["mkv", "webm"]),
    (0, b"OggS", &["ogg"]),
    (0, b"ID3", &["mp3", "aac", "flac"]),
    (0, b"fLaC", &["flac"]),
    (8, b"WAVE", &["wav"]),
    (8, b"AVI ", &["avi"]),
    (0, b"FLV\x01", &["flv"]),
    (0, b"\x30\x26\xb2\x75", &["wmv", "wma"]),
];

const TS_PACKET: usize = 188;

/// What the path of a URL promises.
#[derive(Clone, Copy)]
pub enum Kind {
    File(&'static str),
    Playlist,
}

/// What the bytes turned out to be.
pub struct Stream {
    pub protocol: &'static str,
    pub container: &'static str,
    /// The height of each variant of a playlist that states one.
    pub heights: Vec<u32>,
    /// Whether the sound is in a playlist of its own, which players ignore.
    pub has_separate_sound: bool,
    /// Whether it is known to have an end. That cannot be told from a playlist of variants.
    pub is_finished: bool,
}

impl Kind {
    pub fn of(url: &Url) -> Option<Self> {
        let (_, extension) = url.path().rsplit_once('.')?;
        let is = |known: &&str| known.eq_ignore_ascii_case(extension);
        let playlist = ["m3u8", "mpd"].iter().any(is).then_some(Self::Playlist);
        playlist.or_else(|| FILE_EXTENSIONS.into_iter().find(is).map(Self::File))
    }

    pub fn bytes_needed(self) -> usize {
        match self {
            Self::File(_) => 1 << 10,
            Self::Playlist => 64 << 10,
        }
    }

    pub fn identify(self, start: &[u8], content_type: &str) -> Option<Stream> {
        let text = String::from_utf8_lossy(start);
        let text = text.trim_start_matches('\u{feff}').trim_start();
        if let Some(playlist) = playlist(text) {
            // Variants beyond what was read could be of any height.
            let is_cut_short = start.len() >= self.bytes_needed() && !text.contains("#EXTINF");
            return (!is_cut_short).then_some(playlist);
        }
        let named = match self {
            Self::File(extension) => Some(extension),
            Self::Playlist => None,
        };
        let is_declared = matches!(content_type.split('/').next(), Some("video" | "audio"))
            && text.starts_with(|first| !matches!(first, '<' | '{' | '#'));
        let container = match containers(start) {
            Some(all) => named.filter(|named| all.contains(named)).unwrap_or(all[0]),
            None => named.filter(|_| is_declared)?,
        };
        Some(Stream { protocol: "http", container, heights: Vec::new(), has_separate_sound: false, is_finished: true })
    }
}

fn containers(start: &[u8]) -> Option<&'static [&'static str]> {
    let has = |at: usize, bytes: &[u8]| start.get(at..).is_some_and(|it| it.starts_with(bytes));
    match SIGNATURES.iter().find(|(at, bytes, _)| has(*at, bytes)) {
        Some((.., containers)) => Some(containers),
        None if (0..3).all(|packet| has(packet * TS_PACKET, b"\x47")) => Some(&["ts"]),
        // The sync word of a bare audio frame. FF FE is left out: it is the byte order mark of UTF-16.
        None if matches!(start, [0xff, 0xe2..=0xfd, ..]) => Some(&["mp3", "aac"]),
        None => None,
    }
}

fn playlist(text: &str) -> Option<Stream> {
    let number = |text: &str| text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
    let (protocol, heights) = if text.starts_with("#EXTM3U") && text.contains("#EXT-X-") {
        let variants = text.lines().filter(|line| line.starts_with("#EXT-X-STREAM-INF"));
        let height = |line: &str| number(line.split_once("RESOLUTION=")?.1.split_once(['x', 'X'])?.1);
        ("hls", variants.filter_map(height).collect())
    } else if text.starts_with('<') && text.contains("<MPD") {
        let values = text.split_whitespace().filter_map(|word| word.strip_prefix("height="));
        ("dash", values.filter_map(|quoted| number(quoted.get(1..)?)).collect())
    } else {
        return None;
    };
    let is_sound = |line: &str| ["#EXT-X-MEDIA:", "TYPE=AUDIO", "URI="].iter().all(|mark| line.contains(mark));
    let is_finished = match protocol {
        "hls" => text.contains("#EXT-X-ENDLIST") || text.contains("#EXT-X-PLAYLIST-TYPE:VOD"),
        _ => !text.contains("dynamic"),
    };
    // yt-dlp calls both of these mp4, so the two engines agree.
    Some(Stream { protocol, container: "mp4", heights, has_separate_sound: text.lines().any(is_sound), is_finished })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_playlist_with_noise_in_it_is_never_taken_for_a_file() {
        let parts: Vec<_> =
            "\n #EXT-X-STREAM-INF: RESOLUTION= x 99999999999 7 height= é \" <MPD \t".split(' ').collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let noise: String = (0..12).map(|_| *random.choice(&parts).unwrap()).collect();
            for (start, protocol) in [("#EXTM3U\n#EXT-X-", "hls"), ("<MPD ", "dash")] {
                let found = Kind::File("mp4").identify(format!("{start}{noise}").as_bytes(), "video/mp4");
                assert_eq!(found.map(|stream| stream.protocol), Some(protocol), "{noise}");
            }
        }
    }
}
