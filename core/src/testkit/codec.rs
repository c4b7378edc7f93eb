use crate::protocol::action;
use crate::{Codec, CodecFault, FrameKind, Layouts, Message};
use serde_json::json;

/// Holds a codec to the contract of [`Codec`].
pub fn check_codec(codec: &dyn Codec) {
    let standard = Layouts::default();
    let cross = |message: &Message, sender: &Layouts, receiver: &Layouts| {
        let payload = codec.encode(message, sender).unwrap_or_else(|error| panic!("encoding {message:?}: {error:#}"));
        codec.decode(&payload, receiver).unwrap_or_else(|error| panic!("decoding {message:?}: {error:#}"))
    };
    for message in samples() {
        assert_eq!(cross(&message, &standard, &standard), message, "a message survives a round trip");
    }

    let mut newer = standard.clone();
    newer.add(action::RESOLVE_LOG, &["novel", "last"]).expect("the fields are new");
    newer.add("invented", &["id", "novel"]).expect("the action is new");
    let novel = json!({"list": [1, -2, 2.5, null, true, "é"], "max": u64::MAX});
    let invented = Message::new("invented").with("id", "a").with("novel", &novel);
    assert_eq!(cross(&invented, &newer, &newer), invented, "a new action needs only its layout");
    assert_eq!(cross(&invented, &newer, &standard).action(), "invented", "an unknown action is still named");

    let short = Message::new(action::RESOLVE_LOG).with("id", "a").with("message", "text");
    let long = short.clone().with("novel", &novel).with("last", 1);
    assert_eq!(cross(&short, &standard, &newer), short, "a short array leaves the last fields null");
    let expected = if codec.frame_kind() == FrameKind::Binary { &short } else { &long };
    assert_eq!(&cross(&long, &newer, &standard), expected, "slots past the known ones are skipped");

    for control in action::CONTROL {
        let read = cross(&Message::new(control), &Layouts::bare(control), &standard);
        assert_eq!(read.action(), control, "a control frame is recognised in this format too");
    }
    check_bad_input(codec, &standard);
}

fn check_bad_input(codec: &dyn Codec, layouts: &Layouts) {
    let decode = |payload: &[u8]| {
        let outcome = codec.decode(payload, layouts);
        assert!(!outcome.as_ref().is_err_and(|error| error.is::<CodecFault>()), "bad input is no fault of the codec");
        outcome
    };
    let whole = codec.encode(&samples()[0], layouts).expect("it was encoded before");
    for length in 0..whole.len() {
        assert!(decode(&whole[..length]).is_err(), "a payload cut to {length} bytes is an error");
    }
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let mut damaged = whole.clone();
        damaged[random.usize(..whole.len())] = random.u8(..);
        if let Ok(message) = decode(&damaged) {
            assert!(Message::parse(message.as_json()).is_ok(), "what is decoded is valid JSON");
        }
    }
}

fn samples() -> Vec<Message> {
    let samples = [
        json!({"action": "resolved", "id": "a", "url": "https://cdn.example/v.mp4?sig=%2F", "engine": "ytdlp",
            "config": "default", "container": "mp4", "video_codec": "h264", "audio_codec": "aac", "protocol": "http",
            "audio_channels": 2, "bytes_estimate": 5_000_000_000_u64, "expires_at": "2099-01-01T00:00:00.1234567+02:00",
            "resolved_height": 720}),
        json!({"action": "resolved", "id": "", "url": "u"}),
        json!({"action": "resolved", "id": "a", "url": "u".repeat(70_000)}),
        json!({"action": "fallback_native", "id": "a", "reason": "r", "public_message": "Vidéo \"privée\" 🔒\n\\\u{0}"}),
        json!({"action": "resolve_log", "id": "a", "message": "text"}),
    ];
    samples.iter().map(|sample| Message::parse(sample.to_string()).expect("it is an object")).collect()
}
