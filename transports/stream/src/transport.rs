//! A transport from a way to open byte streams.

use crate::link::ByteStream;
use crate::upgrade::{Accepted, Opening};
use anyhow::{Context, Result};
use meshdog_core::futures_util::TryFutureExt;
use meshdog_core::http::HeaderMap;
use meshdog_core::protocol::MAX_MESSAGE_BYTES;
use meshdog_core::reassembly::Reassembly;
use meshdog_core::{Connection, Endpoint, Handler, Incoming, Listener, Transport, async_trait};
use std::net::SocketAddr;
use std::sync::Arc;

/// A transport over any [`ByteStream`]. It adds the frames, the upgrade and the limits on their size.
///
/// A URL with no host, or with a loopback one, counts as being on this machine: a node listens there without
/// tokens, and a token is sent there unencrypted. A stream that leaves the machine must name a host in its URL.
pub struct StreamTransport {
    connect: Handler<Endpoint, Box<dyn ByteStream>>,
    listen: Option<Handler<Endpoint, Box<dyn Listener>>>,
    is_encrypted: bool,
}

/// Where a node gets its streams from. Tokio's `TcpListener` and `UnixListener` are such.
pub trait Acceptor: Send + 'static {
    /// What it accepts.
    type Stream: ByteStream;

    /// The next stream, and its peer's address. That may be `None` only where no other machine can connect, since
    /// such a peer is spared the limits on one client. It must be cancel-safe, and must not wait for a peer.
    fn accept(&mut self) -> impl Future<Output = Result<(Self::Stream, Option<SocketAddr>)>> + Send;

    /// The port that it listens on, if it has one, which takes the place of the URL's.
    fn port(&self) -> Option<u16> {
        None
    }
}

impl StreamTransport {
    /// A transport that dials by calling `connect`.
    pub fn new<S: ByteStream, F: Future<Output = Result<S>> + Send + 'static>(
        connect: impl Fn(Endpoint) -> F + Send + Sync + 'static,
    ) -> Self {
        let boxed = |stream| Box::new(stream) as Box<dyn ByteStream>;
        let connect = Handler::from_fn(move |endpoint| connect(endpoint).map_ok(boxed));
        Self { connect, listen: None, is_encrypted: false }
    }

    /// Lets a node listen too, by calling `bind`.
    pub fn listening<A: Acceptor, F: Future<Output = Result<A>> + Send + 'static>(
        self,
        bind: impl Fn(Endpoint) -> F + Send + Sync + 'static,
    ) -> Self {
        let reassembly = Reassembly::new(MAX_MESSAGE_BYTES);
        let listen = Handler::from_fn(move |endpoint: Endpoint| {
            let reassembly = reassembly.clone();
            bind(endpoint.clone())
                .map_ok(|acceptor| Box::new(Port { acceptor, endpoint, reassembly }) as Box<dyn Listener>)
        });
        Self { listen: Some(listen), ..self }
    }

    /// Says that the streams are encrypted, so that a token may leave the machine on them.
    pub fn encrypted(self) -> Self {
        Self { is_encrypted: true, ..self }
    }
}

#[async_trait]
impl Transport for StreamTransport {
    async fn dial(&self, endpoint: &Endpoint, headers: HeaderMap) -> Result<Connection> {
        let stream = self.connect.handle(endpoint.clone()).await.context("cannot connect")?;
        let (headers, link) = Opening::new(stream).upgrade(&headers).await?;
        Ok(Connection { endpoint: endpoint.clone(), headers, link })
    }

    async fn listen(&self, endpoint: &Endpoint) -> Result<Box<dyn Listener>> {
        let listen = self.listen.as_ref().context("a node cannot listen there: that transport only dials")?;
        listen.handle(endpoint.clone()).await.context("cannot listen")
    }

    fn is_encrypted(&self, _: &Endpoint) -> bool {
        self.is_encrypted
    }
}

struct Port<A> {
    acceptor: A,
    endpoint: Endpoint,
    reassembly: Arc<Reassembly>,
}

#[async_trait]
impl<A: Acceptor> Listener for Port<A> {
    fn endpoint(&self) -> Endpoint {
        let mut url = self.endpoint.url().clone();
        url.set_port(self.acceptor.port().or(url.port())).ok();
        url.into()
    }

    async fn accept(&mut self) -> Result<Box<dyn Incoming>> {
        let (stream, peer) = self.acceptor.accept().await?;
        Ok(Box::new(Accepted::new(Box::new(stream), peer, self.reassembly.clone())))
    }
}
