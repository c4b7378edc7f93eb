//! Opening a link, through the link layers.

use crate::config::Endpoint;
use crate::filter::FrameFilter;
use crate::handler::Handler;
use crate::protocol::Role;
use crate::transport::{Connection, Frame, Incoming, Transport};
use anyhow::Result;
use http::HeaderMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What link layers wrap, in both roles.
pub type Upgrader = Handler<Upgrade, Connection>;

/// A link about to be opened, on its way through the link layers.
///
/// In a watchdog a layer adds to `offer` and then reads the connection's headers. In a node it reads `offer` and
/// adds to `answer`. Either way it may then wrap the link.
pub struct Upgrade {
    /// What is dialled, or listened on.
    pub endpoint: Endpoint,
    /// The watchdog's headers.
    pub offer: HeaderMap,
    /// The node's headers; unused in a watchdog.
    pub answer: HeaderMap,
    opening: Opening,
    pub(crate) meter: Meter,
}

enum Opening {
    Dial(Arc<dyn Transport>),
    Accept(Box<dyn Incoming>),
}

impl Upgrade {
    /// A watchdog's upgrade.
    pub fn dial(transport: Arc<dyn Transport>, endpoint: Endpoint, offer: HeaderMap) -> Self {
        Self { endpoint, offer, answer: HeaderMap::new(), opening: Opening::Dial(transport), meter: Meter::default() }
    }

    /// A node's upgrade, after `offer` has been read from `incoming`.
    pub fn accept(incoming: Box<dyn Incoming>, endpoint: Endpoint, offer: HeaderMap) -> Self {
        Self { endpoint, offer, answer: HeaderMap::new(), opening: Opening::Accept(incoming), meter: Meter::default() }
    }

    /// Which end this is.
    pub fn role(&self) -> Role {
        match self.opening {
            Opening::Dial(_) => Role::Watchdog,
            Opening::Accept(_) => Role::Node,
        }
    }

    /// Has the transport open the link. This is what lies beneath the last link layer.
    pub async fn complete(self) -> Result<Connection> {
        let connection = match self.opening {
            Opening::Dial(transport) => transport.dial(&self.endpoint, self.offer).await?,
            Opening::Accept(incoming) => {
                let link = incoming.accept(self.answer.clone()).await?;
                Connection { endpoint: self.endpoint, headers: self.answer, link }
            }
        };
        Ok(connection.filtered(self.meter))
    }
}

/// Counts the bytes that pass beneath the link layers.
#[derive(Clone, Default)]
pub(crate) struct Meter(Arc<AtomicUsize>);

impl Meter {
    /// The bytes since the last call.
    pub fn take(&self) -> usize {
        self.0.swap(0, Relaxed)
    }
}

impl FrameFilter for Meter {
    fn outgoing(&mut self, frame: Frame) -> Result<Frame> {
        self.0.fetch_add(frame.payload.len(), Relaxed);
        Ok(frame)
    }

    fn incoming(&mut self, frame: Frame) -> Result<Frame> {
        self.outgoing(frame)
    }
}
