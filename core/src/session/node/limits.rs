//! The table `[node.limits]`.

use crate::config::Span;
use serde::{Deserialize, Serialize};
use std::num::NonZeroU32;

/// A node's limits. A client is one member or, where a token has no name, one IPv4 address or IPv6 /64. A node that
/// serves only its own machine applies no rate and no `_per_client` limit to it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Open connections.
    pub connections: NonZeroU32,
    /// Open connections of one client.
    pub connections_per_client: NonZeroU32,
    /// Unanswered requests.
    pub in_flight: NonZeroU32,
    /// Unanswered requests of one client.
    pub in_flight_per_client: NonZeroU32,
    /// Requests a minute.
    pub resolves_per_minute: NonZeroU32,
    /// Requests a minute from one client.
    pub resolves_per_minute_per_client: NonZeroU32,
    /// Frames a minute from one client that are not requests, or are turned away. Past it, its link is closed.
    pub other_frames_per_minute_per_client: NonZeroU32,
    /// Jobs that wait for each engine.
    pub queue: NonZeroU32,
    /// How long one of them waits, if its caller has a yt-dlp of its own to fall back on.
    pub queue_wait: Span,
    /// From a connection's start to its welcome.
    pub handshake: Span,
    /// How long a link may be silent, or leave our frames unread.
    pub idle: Span,
}

impl Default for Limits {
    fn default() -> Self {
        let count = |count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN);
        Self {
            connections: count(16_384),
            connections_per_client: count(128),
            in_flight: count(4096),
            in_flight_per_client: count(64),
            resolves_per_minute: count(6_000_000),
            resolves_per_minute_per_client: count(300),
            other_frames_per_minute_per_client: count(6000),
            queue: count(1024),
            queue_wait: Span::millis(250),
            handshake: Span::secs(10),
            idle: Span::secs(180),
        }
    }
}
