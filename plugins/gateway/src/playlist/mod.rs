//! Reads HLS playlists (RFC 8216). They are hostile input, so each limit here is checked as the text is read.

mod attributes;
mod master;
mod media;
#[cfg(test)]
mod tests;

pub use master::{Choice, Master};
pub use media::{Encryption, MediaPlaylist, Resource, Segment};

use crate::fault::{Fault, Result};

/// The largest playlist. Four hours of a live stream's past, in segments of a second, come close to it.
pub const MAX_BYTES: usize = 16 << 20;
/// The most segments of a finished playlist.
pub const MAX_SEGMENTS: usize = 50_000;
/// The longest segment.
pub const MAX_SEGMENT_SECONDS: f64 = 3600.0;
/// How many of a live playlist's latest segments are kept.
pub const LIVE_SEGMENTS: usize = 64;
/// The most variants of a master playlist, and the most sound renditions.
pub const MAX_VARIANTS: usize = 1000;

/// Either kind of playlist.
#[derive(Debug)]
pub enum Playlist {
    /// It lists other playlists.
    Master(Master),
    /// It lists segments.
    Media(MediaPlaylist),
}

impl Playlist {
    /// Reads one. A stream with DRM is an error.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        if bytes.len() > MAX_BYTES {
            return Err(Fault::Unusable(format!("a playlist is larger than {MAX_BYTES} bytes")));
        }
        let text = String::from_utf8_lossy(bytes);
        let text = text.trim_start_matches('\u{feff}').trim_start();
        if !text.starts_with("#EXTM3U") {
            return Err(Fault::Denied("the site sent something else in place of a playlist".into()));
        }
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        if lines.clone().any(|line| line.starts_with("#EXT-X-STREAM-INF")) {
            Master::parse(lines).map(Self::Master)
        } else {
            MediaPlaylist::parse(lines).map(Self::Media)
        }
    }
}
