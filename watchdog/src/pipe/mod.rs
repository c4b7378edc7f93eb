//! The local pipe: a caller connects, writes one line of JSON, and reads one.

mod actions;
mod client;
mod server;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;
mod tap;

pub use actions::{Status, action, actions};
pub use client::{Call, NotRunning, fetch_report, is_served};
pub use server::Pipe;
