//! The meshdog engine for URLs that already point at media.
