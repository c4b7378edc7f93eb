//! Accepting links.

use super::state::{Parts, Shared, State};
use super::{handshake, link};
use crate::config::Endpoint;
use crate::context::Context;
use crate::dispatcher::Dispatcher;
use crate::monitor::Monitor;
use crate::sync::Current;
use crate::throttle::Throttle;
use crate::transport::{Incoming, Listener};
use anyhow::{Result, anyhow};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;
use tracing::warn;

/// The pause after a failed accept, which usually means that descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// The server end of the mesh protocol, for every version. Clones are one node.
#[derive(Clone)]
pub struct Node {
    shared: Arc<Shared>,
    links: TaskTracker,
}

impl Node {
    /// A node whose links report to `monitor`. Nothing runs until it serves.
    pub fn new(parts: Parts, context: Context, monitor: Arc<Monitor>) -> Self {
        let state = State::new(parts, None, &context.shutdown);
        let dispatcher = Dispatcher::new(state.parts.actions.clone(), context);
        Self { shared: Arc::new(Shared { dispatcher, monitor, state: Current::new(state) }), links: TaskTracker::new() }
    }

    /// What hands its requests to their actions.
    pub fn dispatcher(&self) -> &Dispatcher {
        &self.shared.dispatcher
    }

    /// Goes on with `parts`. Requests under way are finished, and a link whose token is gone is closed.
    pub fn reload(&self, parts: Parts) {
        self.dispatcher().replace(parts.actions.clone());
        self.shared.monitor.members.retain(|name| parts.access.has_member(name));
        let state = State::new(parts, Some(&self.shared.state.get()), &self.dispatcher().context().shutdown);
        self.shared.state.replace(state).ended.cancel();
    }

    /// Checks that listening on `endpoint` lets in no stranger by accident.
    pub fn check_listen(&self, endpoint: &Endpoint) -> Result<()> {
        self.shared.state.get().parts.access.check_listen(endpoint)
    }

    /// Accepts links from `listener` until the process begins to stop, and then closes it.
    pub async fn serve(self, mut listener: Box<dyn Listener>) {
        let endpoint = listener.endpoint();
        let mut complaints = Throttle::default();
        while let Some(accepted) = self.dispatcher().context().shutdown.run_until_cancelled(listener.accept()).await {
            match accepted {
                Ok(incoming) => drop(self.links.spawn(host(self.shared.clone(), incoming, endpoint.clone()))),
                Err(error) => {
                    if complaints.allows() {
                        warn!("cannot accept a connection: {error:#}");
                    }
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    /// Once the process has begun to stop: waits until running requests are answered and every link is closed.
    pub async fn drained(&self) {
        self.links.close();
        self.links.wait().await;
    }
}

async fn host(node: Arc<Shared>, incoming: Box<dyn Incoming>, endpoint: Endpoint) {
    let state = node.state.get();
    let limit = state.parts.limits.handshake.0;
    // Boxed, so that an idle link does not keep the handshake's large future.
    let greeting = Box::pin(timeout(limit, handshake::greet(&node, &state, incoming, endpoint)));
    match greeting.await.unwrap_or_else(|_| Err(anyhow!("it took too long"))) {
        Ok(welcomed) => link::run(&node, state, welcomed).await,
        Err(error) => state.clients.complain(format_args!("a handshake failed: {error:#}")),
    }
}
