//! The names and limits of the mesh protocol.

/// The newest version that meshdog speaks. v3.1 is v3 with a negotiated format.
pub const VERSION: u8 = 3;

/// The subprotocols that mean v3. A watchdog offers the first; a node accepts either.
pub const SUBPROTOCOLS: [&str; 2] = ["whyknot-v3", "vrcresolver-v3"];

/// The slots of `resolve` after `action`, on a link where the watchdog sends in the negotiated format too.
pub const RESOLVE_SLOTS: [&str; 16] = [
    "id",
    "url",
    "player",
    "maxHeight",
    "protocol_version",
    "correlation_id",
    "accept_protocols",
    "accept_codecs",
    "max_audio_channels",
    "vrchat_format_arg",
    "wrapper_deadline_ms",
    "prefer_highest",
    "skip_native_hint",
    "direct_only",
    "patient",
    "no_cache",
];

/// The format that every peer reads.
pub const BASELINE_FORMAT: &str = "json";

/// The feature of a node that takes a `protocol_version` on any request, so that each answer can say when it expires.
pub const EXPIRY_FEATURE: &str = "answer_expiry";

/// The largest message or pipe line, after inflating.
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;

/// How deeply the value of a field may nest.
pub const MAX_DEPTH: usize = 64;

/// The most fields in a message, and the most slots read from an array.
pub const MAX_FIELDS: usize = 512;

/// Which end of a link this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The end that dials and asks.
    Watchdog,
    /// The end that listens and answers.
    Node,
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.pad(match self {
            Self::Watchdog => "watchdog",
            Self::Node => "node",
        })
    }
}

/// The values of a message's `action` field.
pub mod action {
    /// The watchdog's first message on a v3 link.
    pub const CLIENT_HELLO: &str = "client_hello";
    /// The node describes itself.
    pub const WELCOME: &str = "welcome";
    /// The node confirms the welcome that the watchdog remembers.
    pub const WELCOME_CACHED: &str = "welcome_cached";
    /// Asks for a playable URL.
    pub const RESOLVE: &str = "resolve";
    /// Answers with a playable URL.
    pub const RESOLVED: &str = "resolved";
    /// Answers with a refusal: the caller should run the original yt-dlp.
    pub const FALLBACK_NATIVE: &str = "fallback_native";
    /// Says how a request is going, to its callers. It crosses a link where both ends list it as a feature.
    pub const PROGRESS: &str = "progress";
    /// A line about a request, for the watchdog's log.
    pub const RESOLVE_LOG: &str = "resolve_log";
    /// Asks for a sign of life.
    pub const PING: &str = "ping";
    /// Gives a sign of life.
    pub const PONG: &str = "pong";
    /// The node could not accept a message.
    pub const PROTOCOL_ERROR: &str = "protocol_error";
    /// The node asks for a pause.
    pub const RATE_LIMITED: &str = "rate_limited";

    /// The actions that always travel as JSON Text, and so have no array layout.
    pub const CONTROL: [&str; 7] = [CLIENT_HELLO, WELCOME, WELCOME_CACHED, PING, PONG, PROTOCOL_ERROR, RATE_LIMITED];
}

/// The values of a refusal's `reason` field.
pub mod reason {
    /// The node is not ready yet; worth a retry.
    pub const DISCOVERY_IN_PROGRESS: &str = "discovery_in_progress";
    /// An engine took the URL and failed.
    pub const ALL_CONFIGS_FAILED: &str = "all_configs_failed";
    /// No engine took the URL.
    pub const EXTRACTOR_UNSUPPORTED: &str = "extractor_unsupported";
    /// Only HLS or DASH exists, and the Unity player reads neither.
    pub const UNITY_UNSUPPORTED_FORMAT: &str = "unity_unsupported_format";
    /// The URL leads to a private address.
    pub const ADDRESS_REFUSED: &str = "address_refused";
    /// The stream plays only from the node's own address.
    pub const ADDRESS_BOUND: &str = "address_bound";
    /// The stream plays only with headers or cookies that a player cannot send.
    pub const HEADERS_REQUIRED: &str = "headers_required";
    /// The node's queue is full.
    pub const NODE_BUSY: &str = "node_busy";
    /// Something failed that no other reason describes.
    pub const INTERNAL_ERROR: &str = "internal_error";
    /// No node could be reached.
    pub const SERVER_UNREACHABLE: &str = "server_unreachable";
    /// The caller's time ran out.
    pub const CLIENT_DEADLINE_EXCEEDED: &str = "client_deadline_exceeded";
    /// The node asked for a pause.
    pub const RATE_LIMITED: &str = "rate_limited";
    /// The node could not accept the request.
    pub const PROTOCOL_ERROR: &str = "protocol_error";
    /// The node answered with a URL that is not safe to open.
    pub const RESOLVED_URL_REJECTED: &str = "resolved_url_rejected";
    /// Nothing serves the request's action.
    pub const UNSUPPORTED_ACTION: &str = "unsupported_action";
    /// A rule forbids the URL, so the original yt-dlp must not be run either.
    pub const BLOCKED: &str = "blocked";
    /// A rule leaves the URL to the original yt-dlp.
    pub const ORIGINAL: &str = "original";
    /// This source failed to play a moment ago.
    pub const PRIOR_LOAD_FAILURE: &str = "prior_load_failure";
}
