//! Links of frames, and how they are made.

use crate::config::Endpoint;
use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{Sink, Stream};
use http::{HeaderMap, StatusCode};
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::Arc;

/// How a frame's payload is to be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FrameKind {
    /// JSON.
    Text,
    /// The negotiated format.
    Binary,
}

/// One whole message on a link, however the transport fragments it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// Text or Binary.
    pub kind: FrameKind,
    /// Whether the payload is deflated (RSV1 in WebSocket). A transport only carries the flag.
    pub compressed: bool,
    /// The bytes.
    pub payload: Bytes,
}

impl Frame {
    /// An uncompressed frame.
    pub fn new(kind: FrameKind, payload: impl Into<Bytes>) -> Self {
        Self { kind, compressed: false, payload: payload.into() }
    }
}

/// Both directions of a connection. For such a `Stream` and `Sink`, an empty `impl` will do.
///
/// - Frames arrive whole and in order, with their kind and flag.
/// - The stream ends when the peer closes. After an error the link is closed and not read again.
/// - A frame over [`MAX_MESSAGE_BYTES`](crate::protocol::MAX_MESSAGE_BYTES) is an error, found before it is buffered.
/// - The sink buffers a bounded amount: when the peer stops reading, `poll_ready` stays pending.
pub trait Duplex: Stream<Item = Result<Frame>> + Sink<Frame, Error = anyhow::Error> + Send {
    /// A layer above has refused a frame. A transport that can tell its peer why does so when it is closed.
    fn blame_peer(self: Pin<&mut Self>, _fault: BadFrame) {}

    /// What compresses its frames, for `status` and `probe` to name. A link that wraps another asks that one too.
    fn compression(&self) -> Option<String> {
        None
    }
}

impl<Io, C> Duplex for tokio_util::codec::Framed<Io, C> where
    Self: Stream<Item = Result<Frame>> + Sink<Frame, Error = anyhow::Error> + Send
{
}

/// Why a link layer refused a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadFrame {
    /// It is over the size limit.
    #[error("a message is over 4 MiB")]
    TooLarge,
    /// Its payload is not what it should be.
    #[error("a frame is not valid")]
    Invalid,
}

/// An open connection.
pub type Link = Pin<Box<dyn Duplex>>;

/// A way to reach a node, picked by the scheme of a URL.
///
/// A link opens with one exchange of headers, the upgrade, in which sessions and link layers agree on a
/// subprotocol, compression and access. A transport carries those headers and does not read them.
/// The caller sets the time limits, by dropping the future.
#[async_trait]
pub trait Transport: Send + Sync + 'static {
    /// Opens a link to `endpoint`, offering `headers`. A refusal is an error that holds a [`Refused`].
    async fn dial(&self, endpoint: &Endpoint, headers: HeaderMap) -> Result<Connection>;

    /// Starts to accept links at `endpoint`.
    async fn listen(&self, endpoint: &Endpoint) -> Result<Box<dyn Listener>> {
        bail!("a node cannot listen on {endpoint}: that transport only dials")
    }

    /// Whether links to `endpoint` are encrypted. A token leaves the machine only on those.
    fn is_encrypted(&self, _endpoint: &Endpoint) -> bool {
        false
    }
}

/// A link whose upgrade is done.
pub struct Connection {
    /// Where it leads, which discovery may have changed.
    pub endpoint: Endpoint,
    /// The headers that the node answered with.
    pub headers: HeaderMap,
    /// The frames.
    pub link: Link,
}

/// A node's open port. Dropping it stops listening.
#[async_trait]
pub trait Listener: Send + 'static {
    /// Where to dial it, with the port that the system chose in place of 0.
    fn endpoint(&self) -> Endpoint;

    /// The next connection. This is cancel-safe and never waits for a peer, so a slow one delays no other.
    /// After an error it is called again.
    async fn accept(&mut self) -> Result<Box<dyn Incoming>>;
}

/// A connection whose upgrade has not been answered.
#[async_trait]
pub trait Incoming: Send + 'static {
    /// The peer's address, or `None` where only this machine can connect.
    fn peer(&self) -> Option<SocketAddr>;

    /// Reads the headers that the peer offers. It is called once, before `accept` or `refuse`.
    async fn offer(&mut self) -> Result<HeaderMap>;

    /// Tells the transport whose connection this is, for limits of its own. Behind a trusted proxy that is not the peer.
    fn set_client(&mut self, _address: IpAddr) {}

    /// Completes the upgrade, answering with `headers`.
    async fn accept(self: Box<Self>, headers: HeaderMap) -> Result<Link>;

    /// Declines the upgrade.
    async fn refuse(self: Box<Self>, refused: Refused) -> Result<()>;
}

/// A node declined an upgrade.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the node answered {status}: {reason}")]
pub struct Refused {
    /// The kind of refusal.
    pub status: StatusCode,
    /// One line for the person who dialled.
    pub reason: String,
}

/// The transports in use, each built once, so that one which dials and listens can connect the two.
#[derive(Clone, Default)]
pub struct Transports(pub(crate) Vec<(&'static [&'static str], Arc<dyn Transport>)>);

impl Transports {
    /// These, and those of `others` for any other scheme.
    pub fn or(mut self, others: Self) -> Self {
        self.0.extend(others.0);
        self
    }

    /// The transport for `endpoint`.
    pub fn get(&self, endpoint: &Endpoint) -> Result<Arc<dyn Transport>> {
        let found = self.0.iter().find(|(schemes, _)| schemes.contains(&endpoint.scheme()));
        Ok(found.with_context(|| format!("no transport was built for {endpoint}"))?.1.clone())
    }
}
