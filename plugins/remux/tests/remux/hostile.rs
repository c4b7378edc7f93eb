//! Input that is damaged, protected or past a limit.

use crate::boxes::{self, PICTURE_TIMESCALE, Part, Video, boxed, fields, picture_entry};
use crate::checks::PARSERS;
use crate::elements::{self, element, opus_tracks};
use crate::join::{self, Source};
use fastrand::Rng;
use meshdog_remux::limits::{MAX_FRAGMENT_BYTES, MAX_HEAD_BOXES, MAX_HEAD_BYTES, MAX_INDEX_READS, MAX_SAMPLES};
use meshdog_remux::{Error, IndexReader, Kind, Samples, Track, decrypt};

#[test]
fn no_input_breaks_a_reader() {
    for parser in PARSERS {
        let mut random = Rng::with_seed(1);
        let samples = (parser.samples)();
        for _ in 0..1500 {
            let mut input = random.choice(&samples).unwrap().clone();
            (0..random.u8(..4)).for_each(|_| mutate(&mut input, &mut random));
            let survives = std::panic::catch_unwind(|| (parser.check)(&input)).is_ok();
            assert!(survives, "{} fails on {}", parser.name, input.escape_ascii());
        }
    }
}

/// Nearly every change of length would be refused at once, so most changes keep it.
fn mutate(input: &mut Vec<u8>, random: &mut Rng) {
    let start = random.usize(..=input.len());
    let end = input.len().min(start + random.usize(1..=8));
    match random.u8(..10) {
        0 => input.truncate(start),
        1..4 => input[start..end].fill(random.choice([0, 0x7f, 0x80, 0xff]).unwrap()),
        _ => input[start..end].iter_mut().take(1).for_each(|byte| *byte = random.u8(..)),
    }
}

#[test]
fn protected_media_is_told_apart() {
    let encrypted = Some(Error::Encrypted);
    assert_eq!(Track::read(Kind::Picture, &boxes::init(&picture_entry("encv"), 0)).err(), encrypted);
    let with_clear_lead = [picture_entry("avc1"), picture_entry("encv")].concat();
    assert_eq!(Track::read(Kind::Picture, &boxes::init(&with_clear_lead, 0)).err(), encrypted);
    let encodings = element(0x6d80, &[&element(0x6240, &[&element(0x5035, &[])])]);
    assert_eq!(Track::read(Kind::Sound, &elements::init(&opus_tracks(&encodings))).err(), encrypted);

    let video = Video::random(0, 8, &mut Rng::with_seed(0));
    let picture = Source::read(Kind::Picture, video.picture).unwrap();
    let segment =
        join::segments(&picture, &Source::read(Kind::Sound, video.sound).unwrap()).unwrap().segments.remove(0);
    for (name, place, byte) in [("SAMPLE-AES", 188 + 17, 0xdb), ("scrambling", 2 * 188 + 3, 0xb0)] {
        let mut segment = segment.clone();
        segment[place] = byte;
        assert_eq!(Samples::read(Kind::Picture, &[], segment.into()).err(), encrypted, "{name}");
    }
}

#[test]
fn a_segment_decrypts_only_with_its_key() {
    // From `printf segment | openssl enc -aes-128-cbc`, with these bytes for the key and the IV.
    let segment = b"\x4f\xff\x75\x19\xd2\x3f\x24\x90\x24\x7f\x49\xae\x62\xc6\x99\xf1".to_vec();
    assert_eq!(decrypt(segment.clone(), &[1; 16], &[2; 16]).unwrap(), b"segment");
    assert!(matches!(decrypt(segment.clone(), &[3; 16], &[2; 16]), Err(Error::Malformed(_))));
    assert!(matches!(decrypt(segment[1..].to_vec(), &[1; 16], &[2; 16]), Err(Error::Malformed(_))));
}

#[test]
fn an_index_past_a_limit_is_refused_before_it_is_fetched() {
    let init = boxes::init(&picture_entry("avc1"), 0);
    let sidx = |size| boxed("sidx", &[&fields(&[0, 1, 1000, 0, 0, 1, size, 1000, 0])]);
    let cases = [
        ("a large moov", [fields(&[MAX_HEAD_BYTES as u32 + 99]), b"moov".into(), vec![0; 8]].concat()),
        ("many boxes", boxed("free", &[]).repeat(MAX_HEAD_BOXES + 2)),
        ("a large fragment", [init, sidx(MAX_FRAGMENT_BYTES as u32 + 1)].concat()),
    ];
    for (name, head) in cases {
        let result = IndexReader::new(Kind::Picture).feed(&head, (head.len() + MAX_FRAGMENT_BYTES + 1) as u64);
        assert!(matches!(result, Err(Error::TooLarge(_))), "{name}: {result:?}");
    }
}

#[test]
fn an_index_that_is_scattered_over_a_file_is_read_up_to_a_limit() {
    let read = |count: u64| {
        let part = |start| Part { bytes: vec![0; 100_000], start, duration: 1, is_index: false, is_key: true };
        let mut file = boxes::init(&picture_entry("avc1"), 0);
        (0..count).for_each(|start| file.append(&mut Part::index(&[part(start)], PICTURE_TIMESCALE).bytes));
        Source::read(Kind::Picture, file).map(|source| source.places().len())
    };
    assert_eq!(read(50), Ok(50));
    assert!(matches!(read(MAX_INDEX_READS as u64 + 1), Err(Error::TooLarge(_))));
}

#[test]
fn a_small_fragment_cannot_claim_much() {
    let read = |runs: &[&[u32]], size: u32| {
        let runs: Vec<u8> = runs.iter().flat_map(|run| boxed("trun", &[&fields(run)])).collect();
        let traf = boxed("traf", &[&boxed("tfhd", &[&fields(&[0x10, 1, size])]), &boxed("tfdt", &[&[0; 8]]), &runs]);
        Samples::read(Kind::Picture, &boxes::init(&picture_entry("avc1"), 0), boxed("moof", &[&traf]).into())
            .unwrap_err()
    };
    assert!(matches!(read(&[&[0, u32::MAX]], 0), Error::TooLarge(_)));
    assert!(matches!(read(&[&[0, MAX_SAMPLES as u32], &[0, 1]], 0), Error::TooLarge(_)));
    assert_eq!(read(&[&[1, 1, 0], &[1, 1, 0]], 60), Error::Malformed("samples overlap"));
    assert_eq!(read(&[&[0, 1]], u32::MAX), Error::Malformed("a sample lies outside its fragment"));
}
