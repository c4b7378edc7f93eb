//! `tcp://host:port`.

use crate::transport::{Acceptor, StreamTransport};
use anyhow::{Context, Result, ensure};
use meshdog_core::{Endpoint, tcp_socket};
use std::net::SocketAddr;
use tokio::net::{TcpListener, TcpStream};

/// The transport for `tcp://`, which is not encrypted.
pub fn tcp() -> StreamTransport {
    StreamTransport::new(connect).listening(bind)
}

async fn connect(endpoint: Endpoint) -> Result<TcpStream> {
    let stream = TcpStream::connect(&*addresses(&endpoint).await?).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

async fn bind(endpoint: Endpoint) -> Result<TcpListener> {
    tcp_socket::listen(*addresses(&endpoint).await?.first().context("the host has no address")?)
}

async fn addresses(endpoint: &Endpoint) -> Result<Vec<SocketAddr>> {
    ensure!(endpoint.url().port().is_some(), "{endpoint} names no host and port; write it like tcp://127.0.0.1:7422");
    endpoint.addresses().await
}

impl Acceptor for TcpListener {
    type Stream = TcpStream;

    async fn accept(&mut self) -> Result<(TcpStream, Option<SocketAddr>)> {
        let (stream, peer) = TcpListener::accept(self).await?;
        // This fails only if the peer has gone, which the first read will find.
        stream.set_nodelay(true).ok();
        Ok((stream, Some(peer)))
    }

    fn port(&self) -> Option<u16> {
        self.local_addr().ok().map(|address| address.port())
    }
}
