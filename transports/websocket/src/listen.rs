//! A node's own port.
//!
//! The node is handed each connection before anything is read, so that its limits count from the start. The first
//! request then decides what the connection is: a link, or a client of the mounted routes.

use crate::mount::{UpgradeListener, UpgradeService, mount_with};
use crate::pending::{PendingUpgrade, refusal};
use crate::upgrade;
use anyhow::{Context, Result, bail};
use futures_util::FutureExt;
use futures_util::future::{self, BoxFuture, MaybeDone, maybe_done};
use http::{HeaderMap, StatusCode};
use meshdog_core::reassembly::Reassembly;
use meshdog_core::{Endpoint, Incoming, Link, Listener, Refused, async_trait, lock};
use meshdog_http::{
    Connection, ConnectionLimit, ConnectionPermit, Identity, Limits, Peer, Request, Response, Routes, Server, Service,
};
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

/// How long a connection to the mounted routes may idle. The node's own limit on a handshake ends a new one sooner.
const KEEP_ALIVE: Duration = Duration::from_secs(75);

pub struct Port {
    server: Server,
    router: Arc<Router>,
    /// Upgrades on connections that began with a mounted route, as a reverse proxy's may.
    later_upgrades: UpgradeListener,
    closed: CancellationToken,
}

/// What the connections to one port share.
struct Router {
    mesh_path: String,
    later_upgrades: UpgradeService,
    reassembly: Arc<Reassembly>,
    routes: Routes,
    route_connections: ConnectionLimit,
}

/// What a connection's first request made of it.
enum Purpose {
    Link(Box<PendingUpgrade>),
    Routes(ConnectionPermit),
    Refused(Refused),
}

impl Port {
    pub async fn open(
        endpoint: &Endpoint,
        identity: Option<Identity>,
        routes: Routes,
        reassembly: Arc<Reassembly>,
    ) -> Result<Self> {
        let mut url = upgrade::url(endpoint);
        let address = *Endpoint::from(url.clone()).addresses().await?.first().context("the host has no address")?;
        let limits = Limits { head_timeout: KEEP_ALIVE, ..Limits::default() };
        let server = Server::bind(address, identity, limits).await?;
        url.set_port(Some(server.address().port())).ok();
        let mesh_path = url.path().into();
        let (service, listener) =
            mount_with(url.into(), |extensions| extensions.get().map(|&Peer(peer)| peer), reassembly.clone());
        let route_connections = ConnectionLimit::new(limits.connections);
        let router = Router { mesh_path, later_upgrades: service, reassembly, routes, route_connections };
        Ok(Self { server, router: Arc::new(router), later_upgrades: listener, closed: CancellationToken::new() })
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        self.closed.cancel();
    }
}

#[async_trait]
impl Listener for Port {
    fn endpoint(&self) -> Endpoint {
        self.later_upgrades.endpoint()
    }

    async fn accept(&mut self) -> Result<Box<dyn Incoming>> {
        tokio::select! {
            upgrade = self.later_upgrades.accept() => upgrade,
            connection = self.server.accept() => {
                Ok(Box::new(Accepted::new(connection?, self.router.clone(), self.closed.child_token())))
            }
        }
    }
}

impl Router {
    fn first_request(&self, request: Request, peer: SocketAddr) -> (Purpose, BoxFuture<'static, Response>) {
        let routed = if request.uri().path() == self.mesh_path {
            PendingUpgrade::new(request.map(drop), peer, self.reassembly.clone())
                .map(|(pending, response)| (Purpose::Link(pending), response.boxed()))
        } else {
            self.route(&request).and_then(|route| Ok((Purpose::Routes(self.admit(peer)?), route.call(request))))
        };
        routed.unwrap_or_else(|refused| (Purpose::Refused(refused.clone()), future::ready(refusal(&refused)).boxed()))
    }

    fn later_request(&self, request: Request) -> BoxFuture<'static, Response> {
        if request.uri().path() == self.mesh_path {
            return self.later_upgrades.respond(request);
        }
        match self.route(&request) {
            Ok(route) => route.call(request),
            Err(refused) => future::ready(refusal(&refused)).boxed(),
        }
    }

    fn route(&self, request: &Request) -> Result<Service, Refused> {
        self.routes.find(request.uri().path()).ok_or_else(|| Refused {
            status: StatusCode::NOT_FOUND,
            reason: "no node is at this path; check the path in the URL, which is /mesh by default".into(),
        })
    }

    fn admit(&self, peer: SocketAddr) -> Result<ConnectionPermit, Refused> {
        let full = || Refused { status: StatusCode::SERVICE_UNAVAILABLE, reason: "too many connections".into() };
        self.route_connections.admit(peer.ip()).ok_or_else(full)
    }
}

/// A new connection. It makes progress only while the node waits on it, and closes when the node drops it.
struct Accepted {
    peer: SocketAddr,
    routes: Routes,
    http: MaybeDone<BoxFuture<'static, Result<()>>>,
    purpose: oneshot::Receiver<Purpose>,
    pending: Option<Box<PendingUpgrade>>,
}

impl Accepted {
    fn new(connection: Connection, router: Arc<Router>, closed: CancellationToken) -> Self {
        let peer = connection.peer();
        let routes = router.routes.clone();
        let (announce, purpose) = oneshot::channel();
        let announce = Mutex::new(Some(announce));
        let service = Service::new(move |request| {
            let Some(announce) = lock(&announce).take() else { return router.later_request(request) };
            let (purpose, response) = router.first_request(request, peer);
            announce.send(purpose).ok();
            response
        });
        Self { peer, routes, http: maybe_done(connection.serve(service, closed).boxed()), purpose, pending: None }
    }

    fn take_pending(&mut self) -> Result<Box<PendingUpgrade>> {
        self.pending.take().context("the offer has not been read")
    }
}

#[async_trait]
impl Incoming for Accepted {
    fn peer(&self) -> Option<SocketAddr> {
        Some(self.peer)
    }

    fn set_client(&mut self, address: IpAddr) {
        if let Some(pending) = &mut self.pending {
            pending.set_client(address);
        }
    }

    async fn offer(&mut self) -> Result<HeaderMap> {
        let purpose = tokio::select! {
            purpose = &mut self.purpose => purpose,
            () = &mut self.http => (&mut self.purpose).await,
        };
        match purpose {
            Ok(Purpose::Link(pending)) => self.pending.insert(pending).offer().await,
            Ok(Purpose::Routes(permit)) => {
                let http = std::mem::replace(&mut self.http, MaybeDone::Gone);
                self.routes.spawn(http.map(|()| drop(permit)));
                bail!("the connection is for a mounted route")
            }
            Ok(Purpose::Refused(refused)) => {
                (&mut self.http).await;
                bail!("answered {}: {}", refused.status, refused.reason)
            }
            Err(_) => {
                Pin::new(&mut self.http).take_output().transpose()?;
                bail!("the connection was closed before a request")
            }
        }
    }

    async fn accept(mut self: Box<Self>, headers: HeaderMap) -> Result<Link> {
        future::join(self.take_pending()?.accept(headers), self.http).await.0
    }

    async fn refuse(mut self: Box<Self>, refused: Refused) -> Result<()> {
        future::join(self.take_pending()?.refuse(refused), self.http).await.0
    }
}
