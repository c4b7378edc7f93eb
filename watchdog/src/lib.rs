//! The meshdog watchdog and node, composed from config, and the command line around them.
//!
//! A program with plugins of its own is a call to [`main`]. One that only wants URLs calls [`resolve`].
//! Everything in `meshdog-core` is re-exported here.

mod admin;
mod commands;
pub mod compose;
mod launch;
mod library;
mod logs;
mod pipe;
mod player;
mod reload;
mod report;
mod signals;
mod stores;
mod target;
#[cfg(feature = "testkit")]
pub mod testkit;
#[cfg(windows)]
mod windows_security;

pub use library::{Refusal, resolve, start_node, start_watchdog};
pub use meshdog_core::*;
pub use meshdog_transport_stream as stream;
pub use meshdog_transport_websocket as websocket;

use std::process::ExitCode;

/// Runs the `meshdog` command line, with the built-in plugins and those that `register` adds.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     meshdog::main(|registry| {
///         // registry.codec(…), registry.extension(…), and so on
///     })
/// }
/// ```
pub fn main(register: impl FnOnce(&mut Registry)) -> ExitCode {
    commands::main(Box::new(register))
}
