//! Protocol Buffers as a wire format. The types below are this schema:
//!
//! ```proto
//! message Frame { repeated Slot slots = 1; }
//! message Slot { oneof value { string text = 1; uint64 number = 2; string json = 3; } }
//! ```

use meshdog::{Codec, Layouts, Message, NoOptions, Result};
use prost::Message as _;
use serde_json::Value;

#[derive(prost::Message)]
struct Frame {
    #[prost(message, repeated, tag = "1")]
    slots: Vec<Slot>,
}

/// With no value, it is null. A `oneof` keeps an empty string or a zero apart from that.
#[derive(prost::Message)]
struct Slot {
    #[prost(oneof = "Kind", tags = "1, 2, 3")]
    value: Option<Kind>,
}

#[derive(prost::Oneof)]
enum Kind {
    #[prost(string, tag = "1")]
    Text(String),
    #[prost(uint64, tag = "2")]
    Number(u64),
    #[prost(string, tag = "3")]
    Json(String),
}

struct Protobuf;

impl Codec for Protobuf {
    fn encode(&self, message: &Message, layouts: &Layouts) -> Result<Vec<u8>> {
        let to_slot = |json: &str| {
            let value = match serde_json::from_str(json) {
                Ok(None) => None,
                Ok(Some(text)) => Some(Kind::Text(text)),
                Err(_) => Some(json.parse().map_or_else(|_| Kind::Json(json.into()), Kind::Number)),
            };
            Slot { value }
        };
        Ok(Frame { slots: layouts.row(message)?.slots().map(to_slot).collect() }.encode_to_vec())
    }

    fn decode(&self, payload: &[u8], layouts: &Layouts) -> Result<Message> {
        let to_value = |slot: Slot| match slot.value {
            None => Ok(Value::Null),
            Some(Kind::Text(text)) => Ok(text.into()),
            Some(Kind::Number(number)) => Ok(number.into()),
            Some(Kind::Json(json)) => serde_json::from_str(&json),
        };
        let values: serde_json::Result<_> = Frame::decode(payload)?.slots.into_iter().map(to_value).collect();
        layouts.message(&serde_json::from_value(values?)?)
    }
}

fn main() -> std::process::ExitCode {
    meshdog::main(|registry| {
        registry.codec("protobuf", "Protocol Buffers", |_: NoOptions, _| Ok(Protobuf));
    })
}

#[test]
fn keeps_the_codec_contract() {
    meshdog::testkit::check_codec(&Protobuf);
}
