//! The in-process transport for meshdog: the same upgrade, handshake and codecs as any link, over channels.

use futures_util::{Sink, SinkExt, Stream};
use meshdog_core::anyhow::{Context as _, anyhow, ensure};
use meshdog_core::http::HeaderMap;
use meshdog_core::protocol::MAX_MESSAGE_BYTES;
use meshdog_core::{
    Connection, Duplex, Endpoint, Error, Frame, Incoming, Link, Listener, NoOptions, Refused, Registry,
};
use meshdog_core::{Result, Transport, async_trait, lock};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::PollSender;

/// The scheme of the URL `embedded:`.
pub const SCHEME: &str = "embedded";

const BUFFERED: usize = 32;

/// Registers the transport `embedded`.
pub fn register(registry: &mut Registry) {
    registry.transport(SCHEME, "A node inside the watchdog's own process", &[SCHEME], |_: NoOptions, _| {
        Ok(Embedded::default())
    });
}

/// Connects its dials to its own listener.
#[derive(Default)]
pub struct Embedded(Mutex<Option<mpsc::Sender<Knock>>>);

struct Knock {
    offer: HeaderMap,
    reply: oneshot::Sender<Result<(HeaderMap, Link), Refused>>,
}

struct Door {
    endpoint: Endpoint,
    knocks: mpsc::Receiver<Knock>,
}

#[async_trait]
impl Transport for Embedded {
    async fn dial(&self, endpoint: &Endpoint, offer: HeaderMap) -> Result<Connection> {
        const NOBODY: &str = "no node runs in this process";
        let door = lock(&self.0).clone().context(NOBODY)?;
        let (reply, replied) = oneshot::channel();
        door.send(Knock { offer, reply }).await.ok().context(NOBODY)?;
        let (headers, link) = replied.await.context(NOBODY)??;
        Ok(Connection { endpoint: endpoint.clone(), headers, link })
    }

    async fn listen(&self, endpoint: &Endpoint) -> Result<Box<dyn Listener>> {
        let (door, knocks) = mpsc::channel(BUFFERED);
        *lock(&self.0) = Some(door);
        Ok(Box::new(Door { endpoint: endpoint.clone(), knocks }))
    }
}

#[async_trait]
impl Listener for Door {
    fn endpoint(&self) -> Endpoint {
        self.endpoint.clone()
    }

    async fn accept(&mut self) -> Result<Box<dyn Incoming>> {
        match self.knocks.recv().await {
            Some(knock) => Ok(Box::new(knock)),
            None => std::future::pending().await,
        }
    }
}

#[async_trait]
impl Incoming for Knock {
    fn peer(&self) -> Option<SocketAddr> {
        None
    }

    async fn offer(&mut self) -> Result<HeaderMap> {
        Ok(std::mem::take(&mut self.offer))
    }

    async fn accept(self: Box<Self>, headers: HeaderMap) -> Result<Link> {
        let (theirs, ours) = pair();
        self.reply.send(Ok((headers, theirs))).map_err(closed)?;
        Ok(ours)
    }

    async fn refuse(self: Box<Self>, refused: Refused) -> Result<()> {
        self.reply.send(Err(refused)).map_err(closed)
    }
}

/// The two ends of a new link.
pub fn pair() -> (Link, Link) {
    let (to_a, from_b) = mpsc::channel(BUFFERED);
    let (to_b, from_a) = mpsc::channel(BUFFERED);
    let end = |outgoing, incoming| Box::pin(End { outgoing: PollSender::new(outgoing), incoming });
    (end(to_b, from_b), end(to_a, from_a))
}

struct End {
    outgoing: PollSender<Frame>,
    incoming: mpsc::Receiver<Frame>,
}

impl Duplex for End {}

impl Stream for End {
    type Item = Result<Frame>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Self::Item>> {
        self.incoming.poll_recv(cx).map(|frame| frame.map(Ok))
    }
}

impl Sink<Frame> for End {
    type Error = Error;

    fn poll_ready(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Result<()>> {
        self.outgoing.poll_reserve(cx).map_err(closed)
    }

    fn start_send(mut self: Pin<&mut Self>, frame: Frame) -> Result<()> {
        ensure!(frame.payload.len() <= MAX_MESSAGE_BYTES, "a message is over 4 MiB");
        self.outgoing.send_item(frame).map_err(closed)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Result<()>> {
        self.outgoing.poll_close_unpin(cx).map_err(closed)
    }
}

fn closed<T>(_: T) -> Error {
    anyhow!("the peer closed the link")
}

#[cfg(test)]
#[tokio::test]
async fn keeps_the_transport_contract() {
    meshdog_core::testkit::check_transport(&Embedded::default(), &"embedded:".parse().unwrap()).await;
}
