//! The MessagePack wire format for meshdog.
