//! A node at a route of an HTTP server that it does not own.

use crate::pending::{PendingUpgrade, refusal};
use anyhow::Result;
use futures_util::future::{self, BoxFuture, FutureExt};
use http::{Extensions, StatusCode};
use meshdog_core::protocol::MAX_MESSAGE_BYTES;
use meshdog_core::reassembly::Reassembly;
use meshdog_core::{Endpoint, Incoming, Listener, async_trait};
use meshdog_http::{Response, text};
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::task::{Context, Poll};
use tokio::sync::mpsc;

/// How many upgrades may be queued for the node. Further requests wait in their own connections.
const QUEUE: usize = 64;

/// Finds the peer's address among a request's extensions.
pub type FindPeer = fn(&Extensions) -> Option<SocketAddr>;

/// A service for a route of any server built on hyper, such as axum's, and the listener that its links come out of.
///
/// `endpoint` is where others dial that route. If it is a loopback URL, other machines are refused, since a node
/// needs no tokens there. The server's own limits apply until a request reaches the service.
///
/// ```
/// use axum::Router;
/// use axum::extract::ConnectInfo;
/// use std::net::SocketAddr;
///
/// let endpoint = "ws://127.0.0.1:3000/mesh".parse()?;
/// let (service, listener) = meshdog_transport_websocket::mount(endpoint, |extensions| {
///     extensions.get::<ConnectInfo<SocketAddr>>().map(|info| info.0)
/// });
/// let app = Router::new().route_service("/mesh", service).into_make_service_with_connect_info::<SocketAddr>();
/// // Give `app` to `axum::serve`, and `listener` to the node.
/// # anyhow::Ok(())
/// ```
pub fn mount(endpoint: Endpoint, find_peer: FindPeer) -> (UpgradeService, UpgradeListener) {
    mount_with(endpoint, find_peer, Reassembly::new(MAX_MESSAGE_BYTES))
}

pub(crate) fn mount_with(
    endpoint: Endpoint,
    find_peer: FindPeer,
    reassembly: Arc<Reassembly>,
) -> (UpgradeService, UpgradeListener) {
    let (queue, upgrades) = mpsc::channel(QUEUE);
    (
        UpgradeService { queue, find_peer, is_local: endpoint.is_local(), reassembly },
        UpgradeListener { endpoint, upgrades },
    )
}

/// Passes WebSocket upgrades to its [`UpgradeListener`], whatever their path. See [`mount`].
#[derive(Clone)]
pub struct UpgradeService {
    queue: mpsc::Sender<Box<PendingUpgrade>>,
    find_peer: FindPeer,
    is_local: bool,
    reassembly: Arc<Reassembly>,
}

impl UpgradeService {
    pub(crate) fn respond<B>(&self, request: http::Request<B>) -> BoxFuture<'static, Response> {
        // The node trusts a connection without an address, as one from its own machine.
        let Some(peer) = (self.find_peer)(request.extensions()) else {
            let advice = "the node was not told the peer's address; with axum, serve the router's \
                          `into_make_service_with_connect_info::<SocketAddr>()`\n";
            return future::ready(text(StatusCode::INTERNAL_SERVER_ERROR, advice)).boxed();
        };
        if self.is_local && !peer.ip().to_canonical().is_loopback() {
            let advice = "this node serves only its own machine; to serve others, mount it with its public URL\n";
            return future::ready(text(StatusCode::FORBIDDEN, advice)).boxed();
        }
        let queue = self.queue.clone();
        match PendingUpgrade::new(request.map(drop), peer, self.reassembly.clone()) {
            Ok((pending, response)) => Box::pin(async move {
                // If the listener is gone, the upgrade is dropped and `response` says so.
                queue.send(pending).await.ok();
                response.await
            }),
            Err(refused) => future::ready(refusal(&refused)).boxed(),
        }
    }
}

impl<B> tower::Service<http::Request<B>> for UpgradeService {
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<B>) -> Self::Future {
        self.respond(request).map(Ok).boxed()
    }
}

/// The upgrades that an [`UpgradeService`] has taken. Once it is dropped, the service answers 503.
pub struct UpgradeListener {
    endpoint: Endpoint,
    upgrades: mpsc::Receiver<Box<PendingUpgrade>>,
}

#[async_trait]
impl Listener for UpgradeListener {
    fn endpoint(&self) -> Endpoint {
        self.endpoint.clone()
    }

    async fn accept(&mut self) -> Result<Box<dyn Incoming>> {
        match self.upgrades.recv().await {
            Some(pending) => Ok(pending),
            // The server has ended, so this is a port that nobody dials.
            None => future::pending().await,
        }
    }
}
