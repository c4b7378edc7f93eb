//! The JSON wire format for meshdog, which every peer reads.

use meshdog_core::protocol::BASELINE_FORMAT;
use meshdog_core::{Codec, FrameKind, Layouts, Message, NoOptions, Registry, Result};

/// Registers the format `json`.
pub fn register(registry: &mut Registry) {
    registry.codec(BASELINE_FORMAT, "JSON objects in Text frames, which every peer reads", |_: NoOptions, _| Ok(Json));
}

/// JSON objects in Text frames. A [`Message`] is already held that way, so no layout is needed.
pub struct Json;

impl Codec for Json {
    fn frame_kind(&self) -> FrameKind {
        FrameKind::Text
    }

    fn encode(&self, message: &Message, _: &Layouts) -> Result<Vec<u8>> {
        Ok(message.as_json().into())
    }

    fn decode(&self, payload: &[u8], _: &Layouts) -> Result<Message> {
        Message::parse(payload)
    }
}

#[test]
fn keeps_the_codec_contract() {
    meshdog_core::testkit::check_codec(&Json);
}
