//! The fields of the protocol's own messages, each named once.

use crate::message::Field;
use serde_json::Value;

/// Ties an answer to its request.
pub const ID: Field<str> = Field::new("id");
/// In a request or a welcome. It is a number of any kind, since peers differ.
pub const PROTOCOL_VERSION: Field<serde_json::Number> = Field::new("protocol_version");
/// In a hello or a welcome. What is not a string is skipped.
pub const FEATURES: Field<Vec<Value>> = Field::new("features");
/// In a hello, that of the remembered welcome; in a welcome, its own.
pub const WELCOME_HASH: Field<str> = Field::new("welcome_hash");

/// Of any request.
pub mod request {
    use super::Field;

    /// The same on every attempt.
    pub const CORRELATION_ID: Field<str> = Field::new("correlation_id");
    /// How long the caller waits.
    pub const WRAPPER_DEADLINE_MS: Field<f64> = Field::new("wrapper_deadline_ms");
    /// On the pipe: the caller reads lines of `progress` ahead of its answer. It goes no further than the pipe.
    pub const WANTS_PROGRESS: Field<bool> = Field::new("meshdog_progress");
}

/// Of `progress`, which may have any other fields too.
pub mod progress {
    use super::Field;

    /// What is being done, for the user.
    pub const MESSAGE: Field<str> = Field::new("message");
    /// How much is done, from 0 to 100.
    pub const PERCENT: Field<f64> = Field::new("percent");
}

/// Of `client_hello`.
pub mod hello {
    use super::{Field, Value};

    /// The watchdog's 32 hex digits.
    pub const CLIENT_ID: Field<str> = Field::new("client_id");
    /// The formats on offer, in order.
    pub const ACCEPT_FORMATS: Field<Vec<Value>> = Field::new("accept_formats");
}

/// Of `welcome` and `welcome_cached`.
pub mod welcome {
    use super::Field;

    /// The node's name.
    pub const NODE: Field<str> = Field::new("node");
    /// Whether the node's traffic leaves through Cloudflare's WARP.
    pub const WARP_ACTIVE: Field<bool> = Field::new("warp_active");
    /// The format of the node's messages.
    pub const NEGOTIATED_FORMAT: Field<str> = Field::new("negotiated_format");
    /// The version of the node's program.
    pub const SERVER_VERSION: Field<str> = Field::new("server_version");
    /// When a watchdog cached it.
    pub const STORED_AT: Field<str> = Field::new("stored_at");
}

/// Of `fallback_native`.
pub mod refusal {
    use super::Field;

    /// Usually one of [`reason`](crate::protocol::reason).
    pub const REASON: Field<str> = Field::new("reason");
    /// Why, for the user.
    pub const PUBLIC_MESSAGE: Field<str> = Field::new("public_message");
    /// When to ask again.
    pub const RETRY_AFTER_MS: Field<u64> = Field::new("retry_after_ms");
}

/// Of `resolve_log`.
pub mod log {
    use super::Field;

    /// `info` or `warning`.
    pub const LEVEL: Field<str> = Field::new("level");
    /// The line.
    pub const MESSAGE: Field<str> = Field::new("message");
}

/// Of `protocol_error`.
pub mod error {
    use super::Field;

    pub use super::refusal::REASON;
    /// The field that was not accepted.
    pub const FIELD: Field<str> = Field::new("field");
}

/// Of `rate_limited`.
pub mod limited {
    use super::Field;

    /// The action that is limited.
    pub const MESH_ACTION: Field<str> = Field::new("meshAction");
    /// How many are allowed in a window.
    pub const LIMIT: Field<u32> = Field::new("limit");
    /// The length of that window.
    pub const WINDOW_SECONDS: Field<u32> = Field::new("windowSeconds");
    /// How long to pause.
    pub const RETRY_AFTER_SECONDS: Field<serde_json::Number> = Field::new("retryAfterSeconds");
}

/// The strings of a list, such as [`FEATURES`].
pub fn names(list: Option<Vec<Value>>) -> Vec<String> {
    list.into_iter().flatten().filter_map(|item| serde_json::from_value(item).ok()).collect()
}
