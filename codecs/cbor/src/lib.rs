//! The experimental CBOR wire format for meshdog.
