//! Layouts that sites serve and that ffmpeg does not write.

use crate::boxes::{self, PICTURE_TIMESCALE, Part, Sample, boxed, fields, find, picture_entry, sound_entry};
use crate::elements::{self, cluster, group, opus_tracks, simple_block, vp9_tracks};
use crate::join::Source;
use crate::packets::{self, SOUND, WRAP, packed_audio};
use fastrand::Rng;
use meshdog_remux::{Container, IndexReader, Joiner, Kind, Mp4File, Piece, Samples, TableReader, Time, Track};

fn sample(decode: u64, is_key: bool, data: Vec<u8>) -> Sample {
    Sample { decode, duration: 1024, offset: 0, is_key, data }
}

fn one_sample(kind: Kind, entry: &[u8], decode: u64) -> Samples {
    let moof = boxes::moof(&[sample(decode, true, boxes::frame(b"a frame"))], &mut Rng::with_seed(0));
    Samples::read(kind, &boxes::init(entry, 0), moof.into()).unwrap()
}

fn vp9() -> Samples {
    let fragment = cluster(0, &[&group(0, true, b"key"), &group(40, false, b"next")]);
    Samples::read(Kind::Picture, &elements::init(&vp9_tracks()), fragment.into()).unwrap()
}

fn join(picture: &Samples, sound: &Samples) -> (Joiner, Vec<u8>) {
    let joiner = Joiner::new(picture.track(), Some(sound.track())).unwrap();
    let segment = joiner.segment(0, picture, std::slice::from_ref(sound)).unwrap();
    (joiner, segment)
}

#[test]
fn he_aac_is_framed_as_its_core() {
    let cases: [(&str, &[u8], [u8; 2]); 3] = [
        ("version 1, stated first", &[0x2b, 0x92, 0x08, 0x00], [0x5c, 0x80]),
        ("version 2, stated first", &[0xeb, 0x8a, 0x08, 0x00], [0x5c, 0x40]),
        ("version 1, stated last", &[0x13, 0x90, 0x56, 0xe5, 0xa0], [0x5c, 0x80]),
    ];
    let picture = one_sample(Kind::Picture, &picture_entry("avc1"), 0);
    for (name, config, low_complexity_at_22_khz) in cases {
        let (units, _) = packets::read(&join(&picture, &one_sample(Kind::Sound, &sound_entry(config), 0)).1);
        assert_eq!(units[1].payload[2..4], low_complexity_at_22_khz, "{name}");
    }
}

#[test]
fn aac_that_adts_cannot_describe_goes_into_mp4() {
    let picture = one_sample(Kind::Picture, &picture_entry("avc1"), 0);
    for (name, config) in
        [("its own channel layout", [0x12, 0]), ("960 samples", [0x12, 0x14]), ("xHE-AAC", [0xf9, 0x48])]
    {
        let (joiner, _) = join(&picture, &one_sample(Kind::Sound, &sound_entry(&config), 0));
        assert_eq!(joiner.container(), Container::FragmentedMp4, "{name}");
    }
}

#[test]
fn packed_audio_has_the_time_of_its_tag() {
    let sound = Samples::read(Kind::Sound, &[], packed_audio(90_000, 75).into()).unwrap();
    assert_eq!(sound.span(), Some(Time::from_seconds(1.0)..Time::from_seconds(2.6)));
    let (units, _) = packets::read(&join(&one_sample(Kind::Picture, &picture_entry("avc1"), 0), &sound).1);
    assert_eq!(units.iter().find(|unit| unit.pid == SOUND).unwrap().present, 990_000);
    assert_eq!(find(&join(&vp9(), &sound).1, &["mdat"]), [&b"keynext"[..], &b"sound".repeat(75)].concat());
}

#[test]
fn sound_whose_clock_has_wrapped_stays_with_its_picture() {
    let picture = one_sample(Kind::Picture, &picture_entry("hvc1"), WRAP as u64 + 30_000);
    let (joiner, segment) = join(&picture, &Samples::read(Kind::Sound, &[], packed_audio(90_000, 1).into()).unwrap());
    let start =
        |kind| Samples::read(kind, &joiner.init().unwrap(), segment.clone().into()).unwrap().span().unwrap().start;
    assert!((start(Kind::Sound) - start(Kind::Picture)).seconds().abs() < 0.0001);
}

#[test]
fn samples_before_zero_that_no_lead_in_explains_do_not_move_the_rest() {
    let early = Time::from_seconds(-0.01);
    let sound = Samples::read(Kind::Sound, &[], packed_audio(0, 3).into()).unwrap().shift(early);
    let (joiner, segment) = join(&vp9().shift(early), &sound);
    let span = |kind| Samples::read(kind, &joiner.init().unwrap(), segment.clone().into()).unwrap().span().unwrap();
    assert_eq!(span(Kind::Picture), early..Time::from_seconds(0.07));
    assert_eq!(span(Kind::Sound), Time::from_ticks(1024, 48_000) + early..Time::from_seconds(0.054));
}

#[test]
fn laced_blocks_give_each_frame() {
    let [short, long] = [3, 300].map(|size| vec![0xfc; size]);
    let cases = [
        ("Xiph", 2, &[2, 255, 45, 3][..], [&long[..], &short, &long]),
        ("fixed", 4, &[2], [&short, &short, &short]),
        ("EBML", 6, &[2, 0x41, 0x2c, 0x5e, 0xd6], [&long, &short, &long]),
    ];
    for (name, flags, sizes, frames) in cases {
        let fragment = cluster(1001, &[&simple_block(0, flags, &[sizes, &frames.concat()])]);
        let sound = Samples::read(Kind::Sound, &elements::init(&opus_tracks(&[])), fragment.into()).unwrap();
        assert_eq!(sound.span(), Some(Time::from_seconds(0.9935)..Time::from_seconds(1.0535)), "{name}");
        let (_, segment) = join(&vp9(), &sound);
        let rows = frames.map(|frame| fields(&[960, frame.len() as u32, 0x200_0000, 0])).concat();
        assert!(find(&segment, &["moof"]).ends_with(&rows), "{name}");
    }
}

#[test]
fn a_block_that_refers_to_another_is_no_key_frame() {
    let segment = Joiner::new(vp9().track(), None).unwrap().segment(0, &vp9(), &[]).unwrap();
    assert!(
        find(&segment, &["moof", "traf", "trun"]).ends_with(&fields(&[3600, 3, 0x200_0000, 0, 3600, 4, 0x101_0000, 0]))
    );
}

#[test]
fn a_fragment_without_a_key_frame_stays_with_the_one_before() {
    let random = &mut Rng::with_seed(0);
    let parts = (0..4).map(|place| Part::fragment(&[sample(place * 1024, place != 2, boxes::frame(b"a"))], random));
    let index = Part::index(&parts.collect::<Vec<_>>(), PICTURE_TIMESCALE);
    let source = Source::read(Kind::Picture, [boxes::init(&picture_entry("avc1"), 0), index.bytes].concat()).unwrap();
    assert_eq!(source.places().map(|place| source.samples(place).unwrap().len()).collect::<Vec<_>>(), [1, 2, 1]);
}

#[test]
fn a_fragment_may_give_its_position_in_the_file() {
    let init = boxes::init(&picture_entry("hvc1"), 0);
    let file = |base: u32| {
        let traf = [("tfhd", &[0x11, 1, 0, base, 5][..]), ("tfdt", &[0, 0]), ("trun", &[0, 1])];
        let traf = traf.map(|(name, body)| boxed(name, &[&fields(body)])).concat();
        let bytes = [boxed("moof", &[&boxed("traf", &[&traf])]), boxed("mdat", &[b"frame"])].concat();
        let part = Part { bytes, start: 0, duration: 1024, is_index: false, is_key: true };
        [init.clone(), Part::index(&[part], PICTURE_TIMESCALE).bytes].concat()
    };
    let samples = Source::read(Kind::Picture, file(file(0).len() as u32 - 5)).unwrap().samples(0).unwrap();
    let segment = Joiner::new(&Track::read(Kind::Picture, &init).unwrap(), None).unwrap().segment(0, &samples, &[]);
    assert_eq!(find(&segment.unwrap(), &["mdat"]), b"frame");
}

/// The file is 8 GB, of which only the boxes are ever made.
#[test]
fn two_hours_take_one_read_and_a_small_table_with_wide_positions() {
    const FRAGMENTS: u32 = 1440;
    const FRAMES: u32 = 150;
    const FRAME_SIZE: u32 = 40_000;
    let moof = |place: u32| {
        let traf =
            [("tfhd", &[0x18, 1, 1000, FRAME_SIZE][..]), ("tfdt", &[0, place * 150_000]), ("trun", &[1, FRAMES, 84])];
        let traf = traf.map(|(name, body)| boxed(name, &[&fields(body)])).concat();
        [boxed("moof", &[&boxed("traf", &[&traf])]), fields(&[FRAMES * FRAME_SIZE + 8]), b"mdat".into(), vec![0; 8]]
            .concat()
    };
    let fragment_size = 84 + FRAMES * FRAME_SIZE;
    let references = fields(&[fragment_size, 150_000, 1 << 31]).repeat(FRAGMENTS as usize);
    let sidx = boxed("sidx", &[&fields(&[0, 1, PICTURE_TIMESCALE, 0, 0, FRAGMENTS]), &references]);
    let head = [boxes::init(&picture_entry("avc1"), 0), sidx].concat();
    let file_size = head.len() as u64 + u64::from(FRAGMENTS) * u64::from(fragment_size);
    let mut reader = IndexReader::new(Kind::Picture);
    let index = reader.feed(&head, file_size).unwrap().unwrap();
    let table = |place| TableReader::new(&index, place as usize).unwrap().feed(&moof(place)).unwrap().unwrap();

    let file = Mp4File::new((0..FRAGMENTS).map(table).collect(), Vec::new()).unwrap();
    assert!(file.memory() < 1_500_000, "{}", file.memory());
    let Some(Piece::Header(header)) = file.piece(0..u64::MAX) else { panic!("it does not start with its header") };
    let data_size = u64::from(FRAGMENTS * FRAMES) * u64::from(FRAME_SIZE);
    assert!(header.ends_with(&[&b"\0\0\0\x01mdat"[..], &(data_size + 16).to_be_bytes()].concat()));
    let positions = find(&header, &["moov", "trak", "mdia", "minf", "stbl", "co64"]);
    let last = u64::from_be_bytes(*positions.last_chunk().unwrap());
    let bytes = (fragment_size - 15 * FRAME_SIZE) as usize..fragment_size as usize;
    assert_eq!(file.piece(last..u64::MAX), Some(Piece::Source { kind: Kind::Picture, fragment: 1439, bytes }));
    assert_eq!(last + u64::from(15 * FRAME_SIZE), file.size());
}
