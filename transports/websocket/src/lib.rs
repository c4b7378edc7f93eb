//! The WebSocket transport for meshdog.
