//! Opening a TCP port, for transports and servers.

use anyhow::{Result, anyhow};
use std::io::ErrorKind;
use std::net::SocketAddr;
use tokio::net::{TcpListener, TcpSocket};

/// Room for every watchdog to redial at once after a restart. The system may allow less.
const BACKLOG: u32 = 16_384;

/// Listens on `address`. The error says what to do.
pub fn listen(address: SocketAddr) -> Result<TcpListener> {
    let open = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Unix this lets a server restart at once. On Windows it would let two share the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    open().map_err(|error| {
        let hint = match error.kind() {
            ErrorKind::AddrInUse => "; stop what uses that port, or choose another",
            ErrorKind::AddrNotAvailable => "; give an address of this machine, or 0.0.0.0",
            _ => "",
        };
        anyhow!("cannot listen on {address}: {error}{hint}")
    })
}
