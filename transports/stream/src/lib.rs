//! The transport for `unix:///path/to/socket`: length-prefixed frames on a Unix socket.

#[cfg(unix)]
mod framing;
#[cfg(unix)]
mod socket;
#[cfg(unix)]
mod upgrade;

use meshdog_core::{NoOptions, Registry};

/// Adds the transport `stream`.
pub fn register(registry: &mut Registry) {
    registry.transport(
        "stream",
        "Length-prefixed frames on a Unix socket that only its owner can open",
        &["unix"],
        |NoOptions {}, _| {
            anyhow::ensure!(cfg!(unix), NEEDS_UNIX);
            Ok(Stream)
        },
    );
}

const NEEDS_UNIX: &str = "the unix:// scheme needs Unix; on this system, use ws://127.0.0.1:PORT";

/// The transport.
pub struct Stream;

#[cfg(not(unix))]
#[meshdog_core::async_trait]
impl meshdog_core::Transport for Stream {
    async fn dial(
        &self,
        _: &meshdog_core::Endpoint,
        _: meshdog_core::http::HeaderMap,
    ) -> anyhow::Result<meshdog_core::Connection> {
        anyhow::bail!(NEEDS_UNIX)
    }
}
