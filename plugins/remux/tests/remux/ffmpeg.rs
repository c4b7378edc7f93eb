//! Clips in the shapes that sites serve are made with ffmpeg and joined, and each decoded frame and time is compared.

use crate::decoded::{frames, gstreamer_frames, run, times};
use crate::join::{self, Joined, Source};
use meshdog_remux::{Container, Joiner, Kind, Samples, Span, Time, decrypt};
use std::fs;
use tempfile::TempDir;

const PICTURE: &str = "-f lavfi -i testsrc2=size=128x72:rate=30000/1001:duration=23";
const SLIDES: &str = "-f lavfi -i testsrc2=size=128x72:rate=1:duration=23";
const SOUND: &str = "-f lavfi -i sine=beep_factor=2:sample_rate=44100:duration=23.4 -ac 2";
const H264: &str = "-c:v libx264 -preset veryfast -bf 3 -sc_threshold 0 -force_key_frames expr:gte(t,n_forced*5)";
const HEVC: &str = "-c:v libx265 -preset ultrafast -x265-params log-level=none:keyint=150:scenecut=0:open-gop=0";
const VP9: &str = "-c:v libvpx-vp9 -deadline realtime -cpu-used 8 -g 150 -keyint_min 150";
const AV1: &str = "-c:v libaom-av1 -usage realtime -cpu-used 8 -g 150 -keyint_min 150";
/// The noise that a decoder substitutes depends on where it started, so the frames could not be compared.
const AAC: &str = "-c:a aac -aac_pns 0";
const OPUS: &str = "-c:a libopus";

const AT_KEYS: &str = "-f mp4 -movflags +dash+global_sidx+delay_moov+frag_keyframe";
const EACH_TEN_SECONDS: &str = "-f mp4 -movflags +dash+global_sidx+delay_moov -frag_duration 10000000";
const WEBM: &str = "-f webm -dash 1 -cues_to_front 1 -cluster_time_limit 10000";

/// Times agree to within a few ticks.
const EXACT: f64 = 0.0001;

const NEGATIVE_OFFSETS: &str = "negative offsets and no edit list";

struct Clips(TempDir);

impl Clips {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn make(&self, arguments: &[&str]) {
        run(self.0.path(), &format!("ffmpeg -nostdin -v error -y {}", arguments.join(" ")));
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    /// The file `out` has each frame of the files `picture` and `sound`, later by `delay` seconds.
    fn assert_same(&self, case: &str, delay: f64, tolerance: f64) {
        let folder = self.0.path();
        for (kind, source) in [('v', "picture"), ('a', "sound")] {
            let expected = times(folder, source, kind);
            // ffmpeg reads a picture with negative offsets as late by the greatest of them.
            let delay = if case == NEGATIVE_OFFSETS && kind == 'v' { delay - expected[0] } else { delay };
            let got = times(folder, "out", kind);
            assert_eq!(got.len(), expected.len(), "{case}: packets of the {source}");
            for (got, expected) in got.iter().zip(expected) {
                assert!(
                    (got - delay - expected).abs() < tolerance,
                    "{case}: the {source} of {expected} s is at {got} s"
                );
            }
            let expected = frames(folder, source, kind);
            let got = frames(folder, "out", kind);
            // Containers differ in whether they trim the sound's first and last frames.
            let trimmed = if kind == 'a' { 2 } else { 0 };
            let inner = &expected[trimmed..expected.len() - trimmed];
            let lead_in = got.iter().position(|frame| (frame.seconds - delay - inner[0].seconds).abs() < 0.008);
            let got = &got[lead_in.unwrap_or_else(|| panic!("{case}: the {source} starts with {:?}", got[0]))..];
            assert!((inner.len()..=inner.len() + trimmed).contains(&got.len()), "{case}: frames of the {source}");
            for (got, expected) in got.iter().zip(inner) {
                assert_eq!(got.checksum, expected.checksum, "{case}: the {source} at {} s", expected.seconds);
            }
        }
        assert_eq!(gstreamer_frames(folder, "out"), times(folder, "picture", 'v').len(), "{case}: in GStreamer");
    }

    fn assert_joined(&self, case: &str, joined: &Joined, tolerance: f64) {
        self.write("out", &joined.whole());
        let start = |name| times(self.0.path(), name, 'v')[0];
        let delay = if joined.init.is_empty() { 10.0 } else { start("out") - start("picture") };
        assert!(joined.init.is_empty() || (0.0..0.1).contains(&delay), "{case}: it is late by {delay} s");
        self.assert_same(case, delay, tolerance);
    }

    /// A segment from the middle decodes alone, and has only the sound of its own span.
    fn assert_stands_alone(&self, case: &str, joined: &Joined, slack: f64) {
        let folder = self.0.path();
        self.write("alone", &[&joined.init[..], &joined.segments[2]].concat());
        let picture = times(folder, "alone", 'v');
        let sound = times(folder, "alone", 'a');
        assert_eq!(frames(folder, "alone", 'v').len(), picture.len(), "{case}");
        let end = picture[picture.len() - 1] + picture[1] - picture[0];
        assert!((sound[0] - picture[0]).abs() < slack, "{case}: {} s and {} s", picture[0], sound[0]);
        assert!((sound[sound.len() - 1] - end).abs() < slack, "{case}: {end} s and {:?}", sound.last());
    }

    fn source(&self, kind: Kind, arguments: &[&str]) -> Source {
        self.make(&[&arguments.join(" "), &kind.to_string()]);
        Source::read(kind, self.read(&kind.to_string())).unwrap()
    }
}

struct Indexed {
    name: &'static str,
    picture: [&'static str; 3],
    sound: [&'static str; 2],
    container: Container,
}

const YOUTUBE: Indexed = Indexed {
    name: "H.264 and AAC",
    picture: [PICTURE, H264, AT_KEYS],
    sound: [AAC, EACH_TEN_SECONDS],
    container: Container::MpegTs,
};

const IN_MP4: [Indexed; 7] = [
    YOUTUBE,
    Indexed { name: "one frame a second", picture: [SLIDES, H264, AT_KEYS], ..YOUTUBE },
    Indexed {
        name: NEGATIVE_OFFSETS,
        picture: [
            PICTURE,
            H264,
            "-f mp4 -movflags +dash+global_sidx+frag_keyframe+negative_cts_offsets -use_editlist 0",
        ],
        sound: [AAC, "-f mp4 -movflags +dash+global_sidx -frag_duration 10000000"],
        ..YOUTUBE
    },
    Indexed {
        name: "a sidx for each fragment",
        picture: [PICTURE, H264, "-f mp4 -movflags +dash+delay_moov+frag_keyframe"],
        ..YOUTUBE
    },
    Indexed { name: "six channels", sound: ["-c:a aac -aac_pns 0 -ac 6 -ar 48000", EACH_TEN_SECONDS], ..YOUTUBE },
    Indexed {
        name: "HEVC and AC-3",
        picture: [PICTURE, HEVC, AT_KEYS],
        sound: ["-c:a ac3", EACH_TEN_SECONDS],
        container: Container::FragmentedMp4,
    },
    Indexed { name: "AV1 and AAC", picture: [PICTURE, AV1, AT_KEYS], container: Container::FragmentedMp4, ..YOUTUBE },
];

const IN_WEBM: [Indexed; 4] = [
    Indexed {
        name: "VP9 and Opus",
        picture: [PICTURE, VP9, WEBM],
        sound: [OPUS, WEBM],
        container: Container::FragmentedMp4,
    },
    Indexed {
        name: "AV1 and Opus, with the cues at the end",
        picture: [PICTURE, AV1, "-f webm"],
        sound: ["-c:a libopus -frame_duration 60", "-f webm"],
        container: Container::FragmentedMp4,
    },
    Indexed { name: "H.264 and Opus", sound: [OPUS, WEBM], container: Container::FragmentedMp4, ..YOUTUBE },
    Indexed { name: "Matroska", picture: [PICTURE, H264, "-f matroska"], sound: [AAC, "-f matroska"], ..YOUTUBE },
];

impl Indexed {
    fn assert_joins(&self, tolerance: f64) -> (Clips, Source, Source) {
        let clips = Clips::new();
        let picture = clips.source(Kind::Picture, &self.picture);
        let sound = clips.source(Kind::Sound, &[SOUND, self.sound[0], self.sound[1]]);
        let joiner = Joiner::new(picture.index.track(), Some(sound.index.track())).unwrap();
        assert_eq!(joiner.container(), self.container, "{}", self.name);
        let joined = join::segments(&picture, &sound).unwrap();
        assert_eq!(joined.segments.len(), 5, "{}", self.name);
        clips.assert_joined(self.name, &joined, tolerance);
        clips.assert_stands_alone(self.name, &joined, 0.061);
        (clips, picture, sound)
    }
}

#[test]
#[ignore = "needs ffmpeg and GStreamer"]
fn mp4_files_are_joined_into_segments_and_into_an_ordinary_file() {
    for case in IN_MP4 {
        let (clips, picture, sound) = case.assert_joins(EXACT);
        clips.write("out", &join::ordinary(&picture, &sound).unwrap());
        clips.assert_same(case.name, 0.0, EXACT);
    }
}

#[test]
#[ignore = "needs ffmpeg and GStreamer"]
fn webm_files_are_joined_into_segments() {
    for case in IN_WEBM {
        // WebM rounds its times to milliseconds.
        case.assert_joins(0.002);
    }
}

const KEY: &[u8; 16] = b"0123456789abcdef";

/// The fragments of one track of HLS, each with its listed span.
fn playlist(clips: &Clips, kind: Kind, options: &[&str]) -> Vec<(Span, Samples)> {
    clips.write("key", KEY);
    clips.write("key-info", b"key\nkey\n00000000000000000000000000000000\n");
    let names = format!("-hls_fmp4_init_filename {kind}.init {kind}.m3u8");
    clips.make(&[&options.join(" "), "-f hls -hls_time 4 -hls_playlist_type vod", &names]);
    let text = String::from_utf8(clips.read(&format!("{kind}.m3u8"))).unwrap();
    let init = if text.contains("#EXT-X-MAP") { clips.read(&format!("{kind}.init")) } else { Vec::new() };
    let mut whole = init.clone();
    let mut time = Time::ZERO;
    let fragments = text.split("#EXTINF:").skip(1).map(|entry| {
        let (seconds, rest) = entry.split_once(",\n").unwrap();
        let mut bytes = clips.read(rest.lines().next().unwrap());
        if text.contains("AES-128") {
            bytes = decrypt(bytes, KEY, &[0; 16]).unwrap();
        }
        whole.extend_from_slice(&bytes);
        let start = time;
        time = time + Time::from_seconds(seconds.parse().unwrap());
        (start..time, Samples::read(kind, &init, bytes.into()).unwrap())
    });
    let fragments = fragments.collect();
    clips.write(&kind.to_string(), &whole);
    fragments
}

#[test]
#[ignore = "needs ffmpeg and GStreamer"]
fn playlists_are_joined_into_segments() {
    const FMP4: &str = "-hls_segment_type fmp4";
    const TS: &str = "-muxdelay 0 -avoid_negative_ts disabled -output_ts_offset 1";
    const ENCRYPTED: &str = "-muxdelay 0 -output_ts_offset 1 -hls_key_info_file key-info";
    let cases = [
        ("MPEG-TS", [H264, TS], [AAC, TS]),
        ("fragmented MP4", [H264, FMP4], [AAC, FMP4]),
        ("AES-128", [H264, ENCRYPTED], [AAC, ENCRYPTED]),
        ("HEVC and MP3 in MPEG-TS", [HEVC, TS], ["-c:a libmp3lame -pes_payload_size 0", TS]),
        ("AC-3 in MPEG-TS", [H264, TS], ["-c:a ac3", TS]),
        ("HEVC in MP4 and AAC in MPEG-TS", [HEVC, FMP4], [AAC, "-muxdelay 0"]),
    ];
    for (name, picture, sound) in cases {
        let clips = Clips::new();
        let picture = playlist(&clips, Kind::Picture, &[PICTURE, picture[0], picture[1]]);
        let sound = playlist(&clips, Kind::Sound, &[SOUND, sound[0], sound[1]]);
        let joiner = Joiner::new(picture[0].1.track(), Some(sound[0].1.track())).unwrap();
        let segments = picture.iter().enumerate().map(|(place, (span, samples))| {
            let start = if place == 0 { Time::MIN } else { span.start };
            let end = if place == picture.len() - 1 { Time::MAX } else { span.end };
            let sound: Vec<_> = sound.iter().map(|(listed, all)| all.clone().cut(listed, &(start..end))).collect();
            joiner.segment(place as u64, samples, &sound).unwrap()
        });
        let joined = Joined { init: joiner.init().unwrap_or_default(), segments: segments.collect() };
        clips.assert_joined(name, &joined, EXACT);
        clips.assert_stands_alone(name, &joined, 0.2);
    }
}
