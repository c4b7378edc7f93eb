//! The MessagePack wire format for meshdog.

use meshdog_core::{Codec, Layouts, Message, NoOptions, Registry, Result};

/// Registers the format `msgpack`.
pub fn register(registry: &mut Registry) {
    registry.codec("msgpack", "MessagePack arrays, the binary format of protocol v3.1", |_: NoOptions, _| Ok(Msgpack));
}

/// MessagePack arrays in Binary frames.
pub struct Msgpack;

impl Codec for Msgpack {
    fn encode(&self, message: &Message, layouts: &Layouts) -> Result<Vec<u8>> {
        let mut payload = Vec::with_capacity(message.as_json().len());
        rmp_serde::encode::write(&mut payload, &layouts.row(message)?)?;
        Ok(payload)
    }

    fn decode(&self, payload: &[u8], layouts: &Layouts) -> Result<Message> {
        layouts.message(&rmp_serde::from_slice(payload)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(parts: &[&[u8]]) -> Result<Message> {
        Msgpack.decode(&parts.concat(), &Layouts::default())
    }

    #[test]
    fn keeps_the_codec_contract() {
        meshdog_core::testkit::check_codec(&Msgpack);
    }

    #[test]
    fn resolved_has_the_pinned_bytes() {
        let pinned = [&[0x9d, 0xa1, 0x52, 0xa1, 0x49, 0xa1, 0x55][..], &[0xc0; 10]].concat();
        let layouts = Layouts::default();
        let message = Message::new("R").with("id", "I").with("url", "U");
        let layout = layouts.get("resolved").unwrap();
        assert_eq!(rmp_serde::to_vec(&layout.row(&message)).unwrap(), pinned);
        assert_eq!(layout.message(&rmp_serde::from_slice(&pinned).unwrap()), message);
    }

    #[test]
    fn slots_past_the_known_ones_may_hold_anything() {
        let bytes = b"\xc4\x01\xff";
        let timestamp = b"\xd6\xff\0\0\0\0";
        let nan = b"\xca\x7f\xc0\0\0";
        let odd_keys = b"\x82\x01\x02\x91\xc3\xc0";
        let bad_text = b"\xa1\xff";
        let message = decode(&[b"\x98\xabresolve_log\xa1a\xa1m", bytes, timestamp, nan, odd_keys, bad_text]).unwrap();
        assert_eq!(message.as_json(), r#"{"action":"resolve_log","id":"a","message":"m"}"#);
    }

    #[test]
    fn deep_nesting_and_lying_lengths_are_errors() {
        assert!(decode(&[b"\x92\xa4ping", &[0x91; 100_000], b"\xc0"]).is_err());
        for claim in [b"\xdd", b"\xdf", b"\xdb", b"\xc6", b"\xc9"] {
            assert!(decode(&[b"\x92\xa4ping", claim, b"\xff\xff\xff\xff\x01"]).is_err());
        }
    }
}
