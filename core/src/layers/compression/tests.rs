use super::*;
use crate::protocol::MAX_MESSAGE_BYTES;
use http::HeaderMap;

fn headers(value: &str) -> HeaderMap {
    HeaderMap::from_iter([(SEC_WEBSOCKET_EXTENSIONS, value.replace("PMD", "permessage-deflate").parse().unwrap())])
}

fn ends(pool: &Arc<Pool>, terms: Direction) -> (Deflater, Inflater) {
    (Deflater::new(pool.clone(), terms), Inflater::new(terms))
}

#[test]
fn a_node_takes_the_first_valid_offer() {
    for (offer, answer) in [
        ("PMD; client_max_window_bits", Some("PMD")),
        (r#"other; a=1, PMD ;server_max_window_bits = "8""#, Some("PMD; server_max_window_bits=8")),
        ("PMD; unknown, PMD; server_no_context_takeover", Some("PMD; server_no_context_takeover")),
        ("PMD; client_no_context_takeover; client_max_window_bits=10", Some("PMD; client_no_context_takeover")),
        ("PMD; server_max_window_bits", None),
        ("other", None),
    ] {
        let answered = Terms::from_offer(&headers(offer)).map(|terms| headers(&terms.answer()));
        assert_eq!(answered, answer.map(headers), "{offer}");
    }
}

#[test]
fn a_watchdog_refuses_an_invalid_answer() {
    for answer in [
        "PMD, PMD",
        "PMD; unknown",
        "PMD; client_max_window_bits",
        "PMD; client_max_window_bits=16",
        "PMD; server_max_window_bits=7",
        "PMD; server_max_window_bits=09",
        "PMD; server_no_context_takeover=1",
        "PMD; server_no_context_takeover; server_no_context_takeover",
    ] {
        assert!(Terms::from_answer(&headers(answer)).is_err(), "{answer}");
    }
}

/// Each way to say "Hello" in section 7.2.3, and then a reference back to it.
#[test]
fn the_examples_of_rfc_7692_inflate() {
    for hello in ["f248cdc9c90700", "000500faff48656c6c6f00", "f348cdc9c9070000", "f24805000000ffffcac9c90700"] {
        let mut inflater = Inflater::new(Direction::default());
        for (packed, plain) in [(hello, "Hello"), ("00", ""), ("f200110000", "Hello")] {
            assert_eq!(inflater.inflate(&hex::decode(packed).unwrap()).unwrap(), plain.as_bytes(), "{hello}");
        }
    }
}

#[test]
fn a_repeat_shrinks_only_with_context_takeover() {
    let message: Vec<_> = std::iter::repeat_with(|| fastrand::u8(..)).take(200).collect();
    for resets in [false, true] {
        let (mut deflater, _) = ends(&Arc::new(Pool::new(1)), Direction { resets, max_window_bits: None });
        let sizes = [(); 2].map(|()| deflater.deflate(&message).unwrap().unwrap().len());
        assert_eq!(sizes[1] < 20, !resets, "{sizes:?}");
    }
}

#[test]
fn more_links_than_contexts_each_get_their_own_bytes_back() {
    let mut random = fastrand::Rng::with_seed(1);
    let pool = Arc::new(Pool::new(1));
    let terms = |link: u8| Direction {
        resets: link.is_multiple_of(3),
        max_window_bits: [None, None, Some(9)][usize::from(link) / 20],
    };
    let mut links: Vec<_> = (0..60).map(|link| ends(&pool, terms(link))).collect();
    for _ in 0..600 {
        let (deflater, inflater) = random.choice(&mut links).unwrap();
        let words = [&b"resolve "[..], b"https://cdn.example/", &random.u64(..).to_le_bytes()];
        let plain: Vec<_> = (0..random.usize(1..150)).flat_map(|_| words[random.usize(..3)]).copied().collect();
        assert_eq!(inflater.inflate(&deflater.deflate(&plain).unwrap().unwrap()).unwrap(), plain);
    }
}

#[test]
fn the_cap_holds_to_the_byte() {
    for (length, fits) in [(MAX_MESSAGE_BYTES, true), (MAX_MESSAGE_BYTES + 1, false)] {
        let (mut deflater, mut inflater) = ends(&Arc::new(Pool::new(1)), Direction::default());
        assert_eq!(inflater.inflate(&deflater.deflate(&vec![0; length]).unwrap().unwrap()).is_ok(), fits);
    }
}

#[test]
fn text_is_checked_after_inflating() {
    let (deflater, inflater) = ends(&Arc::new(Pool::new(1)), Direction::default());
    let mut link = Compressed { deflater, inflater };
    let frame = link.outgoing(Frame::new(FrameKind::Text, vec![0xff])).unwrap();
    assert!(frame.compressed && link.incoming(frame).is_err());
}
