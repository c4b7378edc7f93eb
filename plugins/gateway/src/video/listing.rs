//! The playlists that players are given. Nothing in them but numbers comes from a site.

use super::timeline::Timeline;
use crate::sniff::MediaType;
use meshdog_remux::Index;
use std::fmt::Write;

/// The most segments of a live stream that are listed. The timeline keeps more, for players that lag.
const LIVE_WINDOW: usize = 32;

/// What a playlist says of its segments' format.
#[derive(Clone, Copy)]
pub struct Packaging {
    pub segment_type: MediaType,
    pub has_init: bool,
}

struct Line {
    number: u64,
    period: u64,
    seconds: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Finished,
    Live,
    LiveButEnded,
}

impl Packaging {
    pub const FRAGMENTED_MP4: Self = Self { segment_type: MediaType::new("m4s", "video/mp4"), has_init: true };

    /// One segment for each fragment of `index`.
    pub fn list_index(self, index: &Index) -> String {
        let lines = (0..).zip(index.fragments()).map(|(number, fragment)| Line {
            number,
            period: 0,
            seconds: (fragment.span.end - fragment.span.start).seconds(),
        });
        self.write(&lines.collect::<Vec<_>>(), 0.0, Progress::Finished)
    }

    /// The entries of `timeline`, without the last `held_back` while it goes on.
    pub fn list_timeline(self, timeline: &Timeline, is_live: bool, held_back: usize) -> String {
        let count = timeline.entries.len();
        let window = count.saturating_sub((timeline.listed + held_back).min(LIVE_WINDOW));
        let (places, progress) = match (is_live, timeline.has_ended) {
            (false, _) => (0..count, Progress::Finished),
            (true, false) => (window..count.saturating_sub(held_back), Progress::Live),
            (true, true) => (window..count, Progress::LiveButEnded),
        };
        let lines = timeline.entries[places].iter().map(|entry| Line {
            number: entry.number,
            period: entry.segment.period,
            seconds: entry.segment.seconds,
        });
        self.write(&lines.collect::<Vec<_>>(), timeline.target_seconds, progress)
    }

    fn write(self, lines: &[Line], target_seconds: f64, progress: Progress) -> String {
        let target = lines.iter().map(|line| line.seconds).fold(target_seconds, f64::max).round().max(1.0);
        let version = if self.has_init { 6 } else { 3 };
        let sequence = lines.first().map_or(0, |line| line.number);
        let mut text = format!(
            "#EXTM3U\n#EXT-X-VERSION:{version}\n#EXT-X-TARGETDURATION:{target}\n#EXT-X-MEDIA-SEQUENCE:{sequence}\n"
        );
        // Writing to a string cannot fail.
        let _ = match progress {
            Progress::Finished => writeln!(text, "#EXT-X-PLAYLIST-TYPE:VOD"),
            _ => writeln!(text, "#EXT-X-DISCONTINUITY-SEQUENCE:{}", lines.first().map_or(0, |line| line.period)),
        };
        let mut current_period = None;
        for Line { number, period, seconds } in lines {
            let previous = current_period.replace(period);
            if previous.is_some_and(|previous| previous != period) {
                text += "#EXT-X-DISCONTINUITY\n";
            }
            if self.has_init && previous != Some(period) {
                let _ = writeln!(text, "#EXT-X-MAP:URI=\"init-{period}.mp4\"");
            }
            let _ = writeln!(text, "#EXTINF:{seconds:.6},\n{number}.{}", self.segment_type.extension);
        }
        if progress != Progress::Live {
            text += "#EXT-X-ENDLIST\n";
        }
        text
    }
}
