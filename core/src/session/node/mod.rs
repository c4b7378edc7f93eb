//! The node's role: admitting watchdogs, and answering them.

mod access;
mod clients;
mod engines;
mod handshake;
mod job;
mod link;

pub use access::Access;
pub(crate) use clients::Client;
pub use clients::Limits;

use super::{Dialect, Throttle};
use crate::registry::{Formats, Layers};
use crate::{Context, Engine, Listener, Message, Resolver, Result, Upgrader};
use clients::Clients;
use engines::Engines;
use std::sync::Arc;
use std::time::Duration;
use tokio_util::task::TaskTracker;
use tracing::warn;

/// The pause after a failed accept, which usually means that descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Everything that a node is made from.
pub struct Parts {
    /// What its welcome calls it.
    pub name: String,
    /// Who may connect.
    pub access: Access,
    /// How much they may ask.
    pub limits: Limits,
    /// The link layers.
    pub upgrader: Upgrader,
    /// Whether those include compression, which the welcome lists.
    pub compresses: bool,
    /// The formats that it speaks.
    pub formats: Formats,
    /// Additions to the protocol.
    pub dialect: Dialect,
    /// The engines, in the order in which they are tried.
    pub engines: Vec<(&'static str, Arc<dyn Engine>)>,
    /// The process.
    pub context: Context,
}

/// The server end of the mesh protocol, for every version.
pub struct Node {
    parts: Parts,
    engines: Arc<Engines>,
    resolver: Resolver,
    clients: Clients,
    /// The part of the welcome that follows from config, with its hash.
    welcome: Message,
    links: TaskTracker,
}

impl Node {
    /// A node with `layers`, if any, in front of its engines. Nothing runs until it serves.
    pub fn new(parts: Parts, layers: Option<&Layers>) -> Arc<Self> {
        let engines = Arc::new(Engines::new(&parts));
        let resolver = engines.clone().into_resolver();
        Arc::new(Self {
            resolver: layers.map_or(resolver.clone(), |layers| layers.around(resolver)),
            clients: Clients::new(parts.limits, parts.engines.len()),
            welcome: handshake::fixed_welcome(&parts),
            links: TaskTracker::new(),
            engines,
            parts,
        })
    }

    /// Has the engines warm up now, rather than each at its first job.
    pub fn start_engines(&self) {
        self.engines.start();
    }

    /// Accepts links from `listener` until the process begins to stop, and then closes it.
    pub async fn serve(self: Arc<Self>, mut listener: Box<dyn Listener>) {
        let (endpoint, mut complaints) = (listener.endpoint(), Throttle::default());
        while let Some(accepted) = self.parts.context.shutdown.run_until_cancelled(listener.accept()).await {
            match accepted {
                Ok(incoming) => {
                    self.links.spawn(self.clone().host(incoming, endpoint.clone()));
                }
                Err(error) => {
                    if complaints.allows() {
                        warn!("cannot accept a connection: {error:#}");
                    }
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    /// Once the process has begun to stop: waits until running resolves are answered and every link is closed.
    pub async fn drained(&self) {
        self.links.close();
        self.links.wait().await;
    }

    /// Stops the engines.
    pub async fn stop_engines(&self) {
        self.engines.stop().await;
    }

    async fn host(self: Arc<Self>, incoming: Box<dyn crate::Incoming>, endpoint: crate::Endpoint) {
        // Boxed, so that an idle link does not keep the handshake's large future.
        let greeting = Box::pin(tokio::time::timeout(self.parts.limits.handshake.0, self.greet(incoming, endpoint)));
        let greeted: Result<_> = greeting.await.unwrap_or_else(|_| Err(anyhow::anyhow!("it took too long")));
        match greeted {
            Ok(guest) => link::run(&self, guest).await,
            Err(error) => self.clients.complain(format_args!("a handshake failed: {error:#}")),
        }
    }
}
