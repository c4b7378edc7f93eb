//! The local pipe: a caller connects, writes one line of JSON, and reads one.

mod client;
mod intake;
mod server;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
mod tap;

pub use client::Call;
pub use server::Pipe;
pub use tap::TapLine;

/// The actions that meshdog's own commands send, beside those of the protocol.
pub mod action {
    /// Answered with one line, a [`Status`](meshdog_core::monitor::Status).
    pub const STATUS: &str = "meshdog_status";
    /// Answered with a [`TapLine`](super::TapLine) for each frame, until the caller leaves.
    pub const TAP: &str = "meshdog_tap";
    /// Signals [`Context::refresh`](meshdog_core::Context::refresh). Answered with `{}`.
    pub const REFRESH: &str = "meshdog_refresh";
}
