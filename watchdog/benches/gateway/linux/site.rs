//! A site with videos of any length, shaped as YouTube's. Each track repeats one real fragment with rising times.

use super::rig::{ffmpeg, page, ranged};
use super::support::Home;
use meshdog_engine_common::testkit::{Reply, Site};
use std::ops::Range;

/// A whole number of frames of both tracks. A fragment of the sound lasts twice as long.
pub const SEGMENT_SECONDS: f64 = 5.12;
const SEGMENT_MILLISECONDS: u32 = 5120;

struct Track {
    init: Vec<u8>,
    fragment: Vec<u8>,
    /// How many segments one fragment lasts.
    segments: usize,
    fragment_ticks: u64,
}

/// Where the body of the first box with that name begins.
fn body_of(bytes: &[u8], name: &[u8]) -> usize {
    memchr::memmem::find(bytes, name).unwrap() + 4
}

impl Track {
    async fn encode(home: &Home, source: &str, segments: usize, timescale: u64) -> Self {
        let flags = "+dash+delay_moov+skip_sidx+skip_trailer+frag_custom";
        ffmpeg(home, &format!("-f lavfi -i {source} -f mp4 -movflags {flags} track")).await.unwrap();
        let mut init = std::fs::read(home.path("track")).unwrap();
        let fragment = init.split_off(body_of(&init, b"moof") - 8);
        let fragment_ticks = segments as u64 * u64::from(SEGMENT_MILLISECONDS) * timescale / 1000;
        Self { init, fragment, segments, fragment_ticks }
    }

    fn serve(&self, head: &str, segments: usize) -> Reply {
        let count = segments.div_ceil(self.segments);
        let fields = |fields: &[u32]| fields.iter().flat_map(|field| field.to_be_bytes()).collect::<Vec<_>>();
        let sidx = fields(&[32 + 12 * count as u32, u32::from_be_bytes(*b"sidx"), 0, 1, 1000, 0, 0, count as u32]);
        let reference = fields(&[self.fragment.len() as u32, self.segments as u32 * SEGMENT_MILLISECONDS, 1 << 31]);
        let start = [&self.init[..], &sidx, &reference.repeat(count)].concat();
        ranged(head, start.len() + count * self.fragment.len(), |range| self.read(&start, range))
    }

    fn read(&self, start: &[u8], range: Range<usize>) -> Vec<u8> {
        let mut bytes = start[range.start.min(start.len())..range.end.min(start.len())].to_vec();
        let time_field = body_of(&self.fragment, b"tfdt") + 4;
        while bytes.len() < range.len() {
            let position = range.start + bytes.len() - start.len();
            let time = (position / self.fragment.len()) as u64 * self.fragment_ticks;
            let mut skipped = position % self.fragment.len();
            for part in [&self.fragment[..time_field], &time.to_be_bytes(), &self.fragment[time_field + 8..]] {
                let rest = &part[skipped.min(part.len())..];
                skipped -= part.len() - rest.len();
                bytes.extend_from_slice(&rest[..rest.len().min(range.len() - bytes.len())]);
            }
        }
        bytes
    }
}

/// Serves a page at `/scripted/SEGMENTS/NAME`, and its tracks with `picture` and `sound` in place of `scripted`.
pub async fn start(home: &Home) -> Site {
    let h264 = "-c:v libx264 -preset ultrafast -bf 2 -b:v 2900k -frames:v 128 -video_track_timescale 90000";
    let picture = Track::encode(home, &format!("testsrc2=size=1920x1080:rate=25 {h264}"), 1, 90_000).await;
    let sound = Track::encode(home, "sine=sample_rate=48000 -ac 2 -c:a aac -frames:a 480", 2, 48_000).await;
    let site = Site::new(move |path, head| {
        let [_, kind, segments, name] = path.split('/').collect::<Vec<_>>()[..] else { return Reply::status(404) };
        let path_of = |kind, extension| format!("{kind}/{segments}/{name}.{extension}");
        match kind {
            "picture" => picture.serve(head, segments.parse().unwrap()),
            "sound" => sound.serve(head, segments.parse().unwrap()),
            _ => page(head, (&path_of("picture", "mp4"), "avc1.640028"), (&path_of("sound", "m4a"), "mp4a.40.2")),
        }
    });
    site.await
}
