//! `unix:///path/to/socket`.

use crate::transport::{Acceptor, StreamTransport};
use anyhow::{Context, Result};
use meshdog_core::unix_socket::{self, SocketFile};
use meshdog_core::{Endpoint, blocking};
use std::net::SocketAddr;
use std::path::PathBuf;
use tokio::net::{UnixListener, UnixStream};

/// The transport for `unix://`, whose sockets only their owner can open.
pub fn unix() -> StreamTransport {
    StreamTransport::new(connect).listening(bind)
}

async fn connect(endpoint: Endpoint) -> Result<UnixStream> {
    Ok(UnixStream::connect(path_of(&endpoint)?).await?)
}

async fn bind(endpoint: Endpoint) -> Result<Socket> {
    let path = path_of(&endpoint)?;
    let (listener, file) = blocking(move || unix_socket::bind(&path)).await?;
    Ok(Socket { listener, _file: file })
}

fn path_of(endpoint: &Endpoint) -> Result<PathBuf> {
    let path = endpoint.url().to_file_path().ok().filter(|path| path.file_name().is_some());
    path.with_context(|| format!("{endpoint} names no absolute path; write it like unix:///run/meshdog/node.sock"))
}

struct Socket {
    listener: UnixListener,
    _file: SocketFile,
}

impl Acceptor for Socket {
    type Stream = UnixStream;

    async fn accept(&mut self) -> Result<(UnixStream, Option<SocketAddr>)> {
        Acceptor::accept(&mut self.listener).await
    }
}

impl Acceptor for UnixListener {
    type Stream = UnixStream;

    async fn accept(&mut self) -> Result<(UnixStream, Option<SocketAddr>)> {
        Ok((UnixListener::accept(self).await?.0, None))
    }
}
