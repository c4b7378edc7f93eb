//! What holds for any valid picture and sound, on seeded random ones.

use crate::boxes::{self, PARAMETER_SETS, PICTURE_TIMESCALE, SOUND_TIMESCALE, Sample, Video, find};
use crate::join::{self, Source};
use crate::packets::{self, PICTURE, SOUND, Unit, adts_frames, apart};
use fastrand::Rng;
use meshdog_remux::{Joiner, Kind, Mp4File, Samples, Time};

/// The clock of MPEG-TS wraps within a second of this one, once the output's delay is added.
const NEAR_THE_WRAP: u64 = 95_433;

fn for_random_videos(check: impl Fn(&Video, &Source, &Source, &mut Rng)) {
    for seed in 0..150 {
        println!("seed {seed}");
        let random = &mut Rng::with_seed(seed);
        let second = random.choice([0, NEAR_THE_WRAP, NEAR_THE_WRAP + 10, 1_800_000_000]).unwrap();
        let video = Video::random(second, 600, random);
        let picture = Source::read(Kind::Picture, video.picture.clone()).unwrap();
        let sound = Source::read(Kind::Sound, video.sound.clone()).unwrap();
        check(&video, &picture, &sound, random);
    }
}

/// When a sample must be presented in MPEG-TS.
fn due(sample: &Sample, timescale: u32) -> i64 {
    ((i128::from(sample.decode) + i128::from(sample.offset)) * 90_000 / i128::from(timescale)) as i64 + 900_000
}

fn of(units: &[Unit], pid: u16) -> Vec<&Unit> {
    units.iter().filter(|unit| unit.pid == pid).collect()
}

#[test]
fn each_sample_arrives_once_in_order_and_at_its_time() {
    for_random_videos(|video, picture, sound, _| {
        let (units, _) = packets::read(&join::segments(picture, sound).unwrap().whole());
        assert_eq!(of(&units, PICTURE).len(), video.frames.len());
        for (unit, frame) in of(&units, PICTURE).into_iter().zip(&video.frames) {
            let sets = if frame.is_key { PARAMETER_SETS } else { &[] };
            assert_eq!(unit.payload, [b"\0\0\0\x01\x09\xf0", sets, b"\0\0\0\x01", &frame.data[4..]].concat());
            assert_eq!(apart(due(frame, PICTURE_TIMESCALE), unit.present), 0);
            assert_eq!(unit.is_key, frame.is_key);
        }
        let mut expected = video.sounds.iter();
        for unit in of(&units, SOUND) {
            assert!(apart(due(&expected.as_slice()[0], SOUND_TIMESCALE), unit.present).abs() <= 1);
            adts_frames(&unit.payload).into_iter().for_each(|frame| assert_eq!(frame, expected.next().unwrap().data));
        }
        assert_eq!(expected.len(), 0);
    });
}

#[test]
fn the_clocks_run_on_between_segments() {
    for_random_videos(|_, picture, sound, _| {
        let (units, references) = packets::read(&join::segments(picture, sound).unwrap().whole());
        let frames = of(&units, PICTURE);
        assert!(frames.iter().all(|frame| apart(frame.decode, frame.present) >= 0));
        assert!(frames.array_windows().all(|[frame, next]| apart(frame.decode, next.decode) > 0));
        assert!(
            references.array_windows().all(|&[one, next]| (1..=9000).contains(&apart(one, next))),
            "{references:?}"
        );
        assert!((1..90_000).contains(&apart(references[0], frames[0].decode)));
    });
}

#[test]
fn a_segment_starts_with_a_key_frame_and_has_only_its_own_sound() {
    for_random_videos(|_, picture, sound, _| {
        let segments = join::segments(picture, sound).unwrap().segments;
        let segments: Vec<_> = segments.iter().map(|segment| packets::read(segment).0).collect();
        for (place, units) in segments.iter().enumerate() {
            assert!(units[0].pid == PICTURE && units[0].is_key);
            for unit in of(units, SOUND) {
                let last = unit.present + (adts_frames(&unit.payload).len() as i64 - 1) * 1024 * 90_000 / 44_100;
                assert!(apart(units[0].present, unit.present) >= 0);
                assert!(segments.get(place + 1).is_none_or(|next| apart(last, next[0].present) >= 0));
            }
        }
    });
}

#[test]
fn mpeg_ts_that_is_read_and_joined_again_is_the_same() {
    for_random_videos(|_, picture, sound, _| {
        for (number, segment) in (0..).zip(join::segments(picture, sound).unwrap().segments) {
            let read =
                |kind| Samples::read(kind, &[], segment.clone().into()).unwrap().shift(Time::from_seconds(-10.0));
            let picture = read(Kind::Picture);
            let sound = read(Kind::Sound);
            let again = Joiner::new(picture.track(), Some(sound.track())).unwrap().segment(number, &picture, &[sound]);
            let (before, _) = packets::read(&segment);
            let (after, _) = packets::read(&again.unwrap());
            for pid in [PICTURE, SOUND] {
                assert_eq!(of(&before, pid).len(), of(&after, pid).len());
                for (before, after) in of(&before, pid).into_iter().zip(of(&after, pid)) {
                    assert_eq!(before.payload, after.payload);
                    assert!(
                        apart(before.present, after.present).abs() <= 2
                            && apart(before.decode, after.decode).abs() <= 2
                    );
                }
            }
        }
    });
}

#[test]
fn fragmented_mp4_keeps_each_sample_and_time() {
    for_random_videos(|video, picture, sound, _| {
        let mut file = picture.file.to_vec();
        let name = file.windows(4).position(|name| name == b"avc1").unwrap();
        file[name..name + 4].copy_from_slice(b"hvc1");
        let picture = Source::read(Kind::Picture, file).unwrap();
        let joined = join::segments(&picture, sound).unwrap();
        let mut frames = video.frames.iter();
        let mut sounds = video.sounds.iter();
        for (place, segment) in joined.segments.iter().enumerate() {
            assert_eq!(find(segment, &["moof", "mfhd"]), boxes::fields(&[0, place as u32 + 1]));
            let read = |kind| Samples::read(kind, &joined.init, segment.clone().into()).unwrap();
            assert_eq!(read(Kind::Picture).span(), picture.samples(place).unwrap().span());
            let samples =
                frames.by_ref().take(read(Kind::Picture).len()).chain(sounds.by_ref().take(read(Kind::Sound).len()));
            assert_eq!(find(segment, &["mdat"]), samples.flat_map(|sample| sample.data.clone()).collect::<Vec<_>>());
        }
        assert_eq!(frames.len() + sounds.len(), 0);
    });
}

#[test]
fn any_listing_gives_each_sample_of_sound_to_one_share() {
    for_random_videos(|_, _, sound, random| {
        let mut time = || Time(random.i64(-2_000_000_000..4_000_000_000));
        let start = time();
        let listed = start..time().max(start + Time(1));
        let mut cuts = [Time::MIN, time(), time(), time(), listed.start, listed.end, Time::MAX];
        cuts.sort();
        let all = sound.samples(0).unwrap();
        let needed = cuts.array_windows().filter(|&&[start, end]| start < listed.end && listed.start < end);
        let counts = needed.map(|&[start, end]| all.clone().cut(&listed, &(start..end)).len());
        assert_eq!(counts.sum::<usize>(), all.len());
    });
}

#[test]
fn the_tables_of_an_ordinary_file_lead_to_each_frame() {
    for_random_videos(|video, picture, sound, _| {
        let file = join::ordinary(picture, sound).unwrap();
        let table = |name| {
            let body = find(&file, &["moov", "trak", "mdia", "minf", "stbl", name]);
            body[8..].as_chunks().0.iter().map(|&field| u32::from_be_bytes(field) as usize).collect::<Vec<_>>()
        };
        let mut frames = video.frames.iter().zip(table("stsz").into_iter().skip(1));
        for (number, mut position) in (1..).zip(table("stco")) {
            let count = table("stsc").chunks(3).rfind(|row| row[0] <= number).unwrap()[1];
            for (frame, size) in frames.by_ref().take(count) {
                assert_eq!(file[position..position + size], frame.data);
                position += size;
            }
        }
        assert_eq!(frames.len(), 0);
        let all = video.frames.iter().chain(&video.sounds);
        assert_eq!(find(&file, &["mdat"]).len(), all.map(|sample| sample.data.len()).sum());
    });
}

#[test]
fn any_range_of_an_ordinary_file_is_that_part_of_the_whole() {
    for_random_videos(|_, picture, sound, random| {
        let file = Mp4File::new(picture.tables().unwrap(), sound.tables().unwrap()).unwrap();
        let whole = join::range(&file, picture, sound, 0..u64::MAX);
        for _ in 0..20 {
            let start = random.usize(..=whole.len());
            let end = random.usize(start..whole.len() + 10);
            assert_eq!(
                join::range(&file, picture, sound, start as u64..end as u64),
                whole[start..end.min(whole.len())]
            );
        }
    });
}
