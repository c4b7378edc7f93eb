//! What must hold for each reader, whatever its input. The fuzz target and the seeded test both run these.

use crate::boxes::Video;
use crate::elements::{self, group, opus_tracks, simple_block, vp9_tracks};
use crate::join::{self, Source};
use crate::packets::{self, packed_audio};
use bytes::Bytes;
use fastrand::Rng;
use meshdog_remux::{Container, Joiner, Kind, Samples, Time};
use std::sync::LazyLock;

pub struct Parser {
    pub name: &'static str,
    pub check: fn(&[u8]),
    /// Valid inputs, to start from.
    pub samples: fn() -> Vec<Vec<u8>>,
}

pub const PARSERS: [Parser; 4] = [
    Parser { name: "mp4", check: file, samples: mp4_files },
    Parser { name: "webm", check: file, samples: webm_files },
    Parser { name: "ts", check: fragment, samples: ts_segments },
    Parser { name: "packed_audio", check: fragment, samples: || vec![packed_audio(90_000, 3)] },
];

fn video(seed: u64) -> Video {
    Video::random(0, 8, &mut Rng::with_seed(seed))
}

fn sources(video: Video) -> (Source, Source) {
    (Source::read(Kind::Picture, video.picture).unwrap(), Source::read(Kind::Sound, video.sound).unwrap())
}

/// A valid picture and sound, for the input to be joined to.
static VALID: LazyLock<(Source, Source)> = LazyLock::new(|| sources(video(0)));

fn mp4_files() -> Vec<Vec<u8>> {
    (0..6).map(video).flat_map(|video| [video.picture, video.sound]).collect()
}

fn webm_files() -> Vec<Vec<u8>> {
    let laced = [(2, &b"\x01\x02"[..]), (4, b"\x01"), (6, b"\x02\x81\xbf")];
    let laced = laced.map(|(flags, sizes)| simple_block(flags * 20, flags, &[sizes, &[0xfc; 4]])).concat();
    let frames = [simple_block(0, 0x80, &[b"key"]), group(40, false, b"next")].concat();
    vec![elements::file(&opus_tracks(&[]), &[&laced]), elements::file(&vp9_tracks(), &[&frames])]
}

fn ts_segments() -> Vec<Vec<u8>> {
    join::segments(&VALID.0, &VALID.1).unwrap().segments
}

/// An index tiles part of its file, and whatever is read from it can be joined or is refused.
fn file(input: &[u8]) {
    let (picture, sound) = &*VALID;
    for kind in [Kind::Picture, Kind::Sound] {
        let Ok(source) = Source::read(kind, input.to_vec()) else { continue };
        let fragments = source.index.fragments();
        assert!(fragments.iter().all(|it| !it.bytes.is_empty() && !it.span.is_empty()));
        assert!(
            fragments
                .array_windows()
                .all(|[it, next]| it.bytes.end == next.bytes.start && it.span.end == next.span.start)
        );
        assert!(fragments.last().unwrap().bytes.end <= input.len() as u64);
        let (picture, sound) = if kind == Kind::Picture { (&source, sound) } else { (picture, &source) };
        if let Ok(joined) = join::segments(picture, sound)
            && joined.init.is_empty()
        {
            packets::read(&joined.whole());
        }
        if let Ok(file) = join::ordinary(picture, sound) {
            assert!(file.len() <= 16 * (picture.file.len() + sound.file.len()));
        }
    }
    fragment(input);
}

/// What is written from a fragment can be read again.
fn fragment(input: &[u8]) {
    let read = |kind| Samples::read(kind, &[], Bytes::copy_from_slice(input));
    let picture = read(Kind::Picture).or_else(|_| VALID.0.samples(0)).unwrap();
    let sound = read(Kind::Sound).or_else(|_| VALID.1.samples(0)).unwrap();
    let count = sound.len();
    let sound = sound.cut(&(Time::ZERO..Time(1)), &(Time::MIN..Time::MAX));
    assert_eq!(sound.len(), count);
    let Ok(joiner) = Joiner::new(picture.track(), Some(sound.track())) else { return };
    let Ok(segment) = joiner.segment(u64::MAX, &picture, &[sound]) else { return };
    match joiner.container() {
        Container::MpegTs => {
            let frames = packets::read(&segment).0.into_iter().filter(|unit| unit.pid == packets::PICTURE);
            assert_eq!(frames.count(), picture.len());
        }
        Container::FragmentedMp4 => {
            let again = Samples::read(Kind::Picture, &joiner.init().unwrap(), segment.into());
            assert_eq!(again.unwrap().len(), picture.len());
        }
    }
}
