//! [`StreamTransport`] makes a transport from any byte stream. `unix://` and `tcp://` are made with it.

mod framing;
mod link;
mod tcp;
mod transport;
#[cfg(unix)]
mod unix;
mod upgrade;

pub use link::ByteStream;
pub use tcp::tcp;
pub use transport::{Acceptor, StreamTransport};
#[cfg(unix)]
pub use unix::unix;

use anyhow::Result;
use meshdog_core::{NoOptions, Registry};

/// Adds the transports `stream`, for `unix://`, and `tcp`.
pub fn register(registry: &mut Registry) {
    let summary = "Length-prefixed frames on a Unix socket that only its owner can open";
    registry.transport("stream", summary, &["unix"], |_: NoOptions, _| -> Result<StreamTransport> {
        cfg_select! {
            unix => Ok(unix()),
            _ => anyhow::bail!("the unix:// scheme needs Unix; on this system, use tcp://127.0.0.1:PORT"),
        }
    });
    registry.transport("tcp", "Length-prefixed frames on TCP, unencrypted", &["tcp"], |_: NoOptions, _| Ok(tcp()));
}
