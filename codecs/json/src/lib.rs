//! The JSON wire format for meshdog.
