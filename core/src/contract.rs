//! The rules of [`Codec`] as a check, which `meshdog check` and the test kit both make.

use crate::codec::{Codec, CodecFault};
use crate::message::{Layouts, Message};
use crate::protocol::action;
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

const DAMAGED_PAYLOADS: usize = 500;

/// Holds `codec` to the contract of [`Codec`]. The error names the first rule that it breaks.
pub fn check_codec(codec: &dyn Codec) -> Result<()> {
    let standard = Layouts::default();
    let link = Ends::new(codec);
    // Twice over one link, since a codec with state writes a repeat differently.
    for (rule, message) in [samples()?, samples()?].concat() {
        let payload = link.encode(&message, &standard).context("it must encode each of the protocol's answers")?;
        let read = link.decode(&payload, &standard).context("it must decode what it has encoded")?;
        compare(&message, &read).context(rule)?;
    }
    check_other_layouts(codec, &standard)?;
    check_bad_input(codec, &standard)
}

fn check_other_layouts(codec: &dyn Codec, standard: &Layouts) -> Result<()> {
    let mut newer = standard.clone();
    newer.add(action::RESOLVE_LOG, &["novel", "last"])?;
    newer.add("invented", &["id", "novel"])?;
    // `None` where it declines to encode, as it may for what the protocol itself does not have.
    let cross = |message: &Message, sender: &Layouts, receiver: &Layouts| {
        let link = Ends::new(codec);
        match link.encode(message, sender) {
            Err(error) if !error.is::<CodecFault>() => None,
            encoded => Some(encoded.and_then(|payload| link.decode(&payload, receiver))),
        }
    };
    let novel = json!({"list": [1, -2, 2.5, null, true, false, 0, "é"], "max": u64::MAX});
    let invented = Message::new("invented").with("id", "a").with("novel", &novel);
    let short = Message::new(action::RESOLVE_LOG).with("id", "a").with("message", "text");
    let long = short.clone().with("novel", &novel).with("last", false);

    for message in [&invented, &long] {
        let carried = cross(message, &newer, &newer).map_or(Ok(()), |read| compare(message, &read?));
        carried.context("an added slot or action must be carried or refused, and never left out")?;
    }
    let from_older = cross(&short, standard, &newer).map_or(Ok(()), |read| compare(&short, &read?));
    from_older.context("it must read a peer whose layout is shorter")?;
    let from_newer = cross(&long, &newer, standard).map_or(Ok(()), |read| {
        let mut read = read?;
        read.retain(|name| short.raw(name).is_some());
        compare(&short, &read)
    });
    from_newer.context("it must read a peer whose layout is longer")?;
    let unknown = cross(&invented, &newer, standard);
    let is_mistaken = unknown.is_some_and(|read| read.is_ok_and(|read| read.action() != invented.action()));
    ensure!(!is_mistaken, "an unknown action must not be read as another");
    Ok(())
}

fn check_bad_input(codec: &dyn Codec, layouts: &Layouts) -> Result<()> {
    let whole = Ends::new(codec).encode(&samples()?[0].1, layouts)?;
    let mut random = fastrand::Rng::with_seed(1);
    let cut = (0..whole.len()).map(|length| whole[..length].to_vec());
    let damaged = std::iter::repeat_with(|| {
        let mut damaged = whole.clone();
        damaged[random.usize(..whole.len())] = random.u8(..);
        damaged
    });
    for payload in cut.chain(damaged.take(DAMAGED_PAYLOADS)) {
        let harm = match Ends::new(codec).decode(&payload, layouts) {
            Ok(message) => Message::parse(message.as_json()).err(),
            Err(error) => error.is::<CodecFault>().then_some(error),
        };
        if let Some(error) = harm {
            let rule = format!("bad input must be rejected without a fault, but not so {}", hex::encode(payload));
            return Err(error.context(rule));
        }
    }
    Ok(())
}

/// The two ends of one link.
struct Ends<'a> {
    shared: &'a dyn Codec,
    sender: Option<Box<dyn Codec>>,
    receiver: Option<Box<dyn Codec>>,
}

impl<'a> Ends<'a> {
    fn new(shared: &'a dyn Codec) -> Self {
        Self { shared, sender: shared.for_link(), receiver: shared.for_link() }
    }

    fn encode(&self, message: &Message, layouts: &Layouts) -> Result<Vec<u8>> {
        self.sender.as_deref().unwrap_or(self.shared).encode(message, layouts)
    }

    fn decode(&self, payload: &[u8], layouts: &Layouts) -> Result<Message> {
        self.receiver.as_deref().unwrap_or(self.shared).decode(payload, layouts)
    }
}

/// By value, so that the order of keys and the choice of escapes are the codec's own.
fn compare(sent: &Message, read: &Message) -> Result<()> {
    for (name, _) in sent.fields().chain(read.fields()) {
        if sent.get::<Value>(&name) != read.get(&name) {
            let [before, after] = [sent, read].map(|message| message.raw(&name).unwrap_or("null"));
            bail!("`{name}` was {before:.80} and came back as {after:.80}");
        }
    }
    Ok(())
}

/// Each with the rule that it tries.
fn samples() -> Result<Vec<(&'static str, Message)>> {
    const ROUND_TRIP: &str = "a message must survive a round trip";
    let samples = [
        (
            ROUND_TRIP,
            json!({"action": "resolved", "id": "a", "url": "https://cdn.example/v.mp4?sig=%2F", "engine": "ytdlp",
                "config": "default", "container": "mp4", "video_codec": "h264", "audio_codec": "aac", "protocol": "http",
                "audio_channels": 2, "bytes_estimate": 5_000_000_000_u64, "resolved_height": 720,
                "expires_at": "2099-01-01T00:00:00.1234567+02:00"}),
        ),
        (ROUND_TRIP, json!({"action": "resolve_log", "id": "a", "message": "text"})),
        (
            "text must keep every character",
            json!({"action": "fallback_native", "id": "a", "reason": "r", "public_message": "Vidéo \"privée\" 🔒\n\\\u{0}"}),
        ),
        (
            "an empty string and a zero must not become null",
            json!({"action": "resolved", "id": "", "url": "u", "audio_channels": 0}),
        ),
        (
            "an integer must keep its 64 bits",
            json!({"action": "resolved", "id": "a", "url": "u", "bytes_estimate": i64::MAX - 1}),
        ),
        ("a long string must survive", json!({"action": "resolved", "id": "a", "url": "u".repeat(70_000)})),
    ];
    samples.into_iter().map(|(rule, sample)| Ok((rule, Message::parse(sample.to_string())?))).collect()
}
