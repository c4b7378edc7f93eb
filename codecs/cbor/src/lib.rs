//! The experimental CBOR wire format for meshdog.

use ciborium_ll::{Decoder, Encoder, Header, simple};
use meshdog_core::{Codec, Layouts, Message, NoOptions, Registry, Result};

/// Registers the format `cbor`.
pub fn register(registry: &mut Registry) {
    registry.codec("cbor", "CBOR arrays (experimental; offered only when configured)", |_: NoOptions, _| Ok(Cbor));
}

/// CBOR arrays in Binary frames, with the same layouts as MessagePack.
pub struct Cbor;

impl Codec for Cbor {
    fn encode(&self, message: &Message, layouts: &Layouts) -> Result<Vec<u8>> {
        let mut payload = Vec::with_capacity(message.as_json().len());
        ciborium::into_writer(&layouts.row(message)?, &mut payload)?;
        Ok(payload)
    }

    fn decode(&self, payload: &[u8], layouts: &Layouts) -> Result<Message> {
        match ciborium::from_reader(payload) {
            Ok(row) => layouts.message(&row),
            Err(error) => layouts.message(&ciborium::from_reader(&*tamed(payload).ok_or(error)?)?),
        }
    }
}

/// `payload` without its tags and unassigned simple values. ciborium refuses the latter, and some negative bignums,
/// but RFC 8949 has them well-formed, and a slot that we skip may hold anything.
fn tamed(mut payload: &[u8]) -> Option<Vec<u8>> {
    let mut readable = Vec::with_capacity(payload.len());
    while !payload.is_empty() {
        let header = match Decoder::from(&mut payload).pull().ok()? {
            Header::Simple(..simple::FALSE | 32..) => Header::Simple(simple::NULL),
            Header::Tag(_) => continue,
            header => header,
        };
        Encoder::from(&mut readable).push(header).ok()?;
        if let Header::Bytes(Some(length)) | Header::Text(Some(length)) = header {
            readable.extend(payload.split_off(..length)?);
        }
    }
    Some(readable)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(parts: &[&[u8]]) -> Result<Message> {
        Cbor.decode(&parts.concat(), &Layouts::default())
    }

    #[test]
    fn keeps_the_codec_contract() {
        meshdog_core::testkit::check_codec(&Cbor);
    }

    #[test]
    fn a_message_is_a_definite_array() {
        let message = Message::new("resolve_log").with("id", "a");
        assert_eq!(Cbor.encode(&message, &Layouts::default()).unwrap(), b"\x83\x6bresolve_log\x61a\xf6");
    }

    #[test]
    fn tags_and_indefinite_lengths_are_read() {
        let self_described = b"\xd9\xd9\xf7";
        let chunked_id = b"\x7f\x61a\x61b\xff";
        let tagged_text = b"\xc0\x61m";
        let bignum = b"\xc2\x49\x01\0\0\0\0\0\0\0\0";
        let bytes = b"\x41\xff";
        let simple_values = b"\xf7\xe0\xf8\x63";
        let odd_keys = b"\xa1\x01\x02";
        let parts: [&[u8]; _] = [
            self_described,
            b"\x9f\x6bresolve_log",
            chunked_id,
            tagged_text,
            bignum,
            bytes,
            simple_values,
            odd_keys,
            b"\xff",
        ];
        assert_eq!(decode(&parts).unwrap().as_json(), r#"{"action":"resolve_log","id":"ab","message":"m"}"#);
    }

    #[test]
    fn a_bignum_beyond_128_bits_is_skipped() {
        assert_eq!(decode(&[b"\x82\x64ping\xc3\x50", &[0xff; 16]]).unwrap().action(), "ping");
    }

    #[test]
    fn deep_nesting_and_lying_lengths_are_errors() {
        assert!(decode(&[b"\x82\x64ping", &[0x81; 100_000], b"\xf6"]).is_err());
        assert!(decode(&[b"\x82\x64ping", &[0xc6; 100_000]]).is_err());
        for claim in [b"\x9b", b"\xbb", b"\x7b", b"\x5b"] {
            assert!(decode(&[b"\x82\x64ping", claim, b"\0\0\0\xff\xff\xff\xff\xff\x01"]).is_err());
        }
    }
}
