//! The watchdog's role: dialling nodes, and asking them.

mod driver;
mod handshake;
mod liveness;
mod requests;

pub(crate) use handshake::Renegotiate;
pub use liveness::Heartbeat;
pub use requests::OpenSession;

use super::Dialect;
use crate::config::Secret;
use crate::protocol::reason;
use crate::registry::{Formats, Transports};
use crate::video::Scope;
use crate::{Answer, Cache, Context, Endpoint, Request, Resolver, Result, Upgrader};
use anyhow::{Context as _, ensure};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::HeaderValue;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::time::Instant;
use tracing::{info, warn};

/// A dial fails if it has not been welcomed by then.
const DIAL_TIMEOUT: Duration = Duration::from_secs(5);

/// Everything that a watchdog's sessions are made from.
#[derive(Clone)]
pub struct Upstream {
    /// The nodes, in order of preference.
    pub urls: Vec<Endpoint>,
    /// The bearer token of each node that needs one.
    pub tokens: BTreeMap<Endpoint, Secret>,
    /// The transports that `urls` need.
    pub transports: Transports,
    /// The link layers.
    pub upgrader: Upgrader,
    /// The formats to offer, in order.
    pub formats: Formats,
    /// Additions to the protocol.
    pub dialect: Dialect,
    /// When to look for signs of life.
    pub heartbeat: Heartbeat,
    /// Where welcomes are remembered.
    pub welcomes: Arc<dyn Cache>,
    /// The process.
    pub context: Context,
}

/// A factory of sessions, which is what the reconnect layer wraps.
#[derive(Clone)]
pub struct Dialler {
    upstream: Arc<Upstream>,
    peers: Arc<[Arc<Peer>]>,
}

/// One entry of `upstream.urls`.
struct Peer {
    endpoint: Endpoint,
    scope: Scope,
    authorization: Option<HeaderValue>,
    memory: Mutex<Memory>,
}

/// What one session with a node leaves for the next.
#[derive(Default)]
struct Memory {
    /// It broke the agreement on formats, so it is offered only json.
    json_only: bool,
    /// Formats whose codec failed on its frames.
    broken_formats: Vec<String>,
    /// It confirmed a welcome that we do not have, and has not sent a whole one since.
    owes_welcome: bool,
    paused_until: Option<Instant>,
}

impl Dialler {
    /// Checks that no token could leave the machine unencrypted.
    pub fn new(upstream: Upstream) -> Result<Self> {
        let peer = |endpoint: &Endpoint| {
            let authorization = upstream.tokens.get(endpoint).map(|token| {
                let is_safe = endpoint.is_local() || upstream.transports.get(endpoint)?.is_encrypted(endpoint);
                ensure!(is_safe, "the token for {endpoint} would cross the network unencrypted; use wss://");
                let header = HeaderValue::try_from(format!("Bearer {}", token.expose()));
                let mut header = header.with_context(|| format!("the token for {endpoint} is not one line of text"))?;
                header.set_sensitive(true);
                Ok(header)
            });
            let (scope, authorization) = (endpoint.into(), authorization.transpose()?);
            Ok(Arc::new(Peer { endpoint: endpoint.clone(), scope, authorization, memory: Mutex::default() }))
        };
        let peers: Arc<[_]> = upstream.urls.iter().map(peer).collect::<Result<_>>()?;
        upstream.context.resolves().set_scope(peers.first().context("there is no node to dial")?.scope.clone());
        Ok(Self { upstream: upstream.into(), peers })
    }

    /// The nodes, in order of preference. There is at least one.
    pub fn urls(&self) -> &[Endpoint] {
        &self.upstream.urls
    }

    /// The process.
    pub fn context(&self) -> &Context {
        &self.upstream.context
    }

    /// Opens a session with the node at `index` in [`urls`](Self::urls). It lasts until its link drops, the
    /// process stops, or the last handle to it is dropped.
    pub fn dial(&self, index: usize) -> BoxFuture<'static, Result<OpenSession>> {
        let (upstream, peer) = (self.upstream.clone(), self.peers.get(index).cloned());
        Box::pin(async move {
            let greeting = handshake::greet(upstream, peer.context("there is no such node")?);
            let greeted = tokio::time::timeout(DIAL_TIMEOUT, greeting).await.ok().context("no welcome within 5 s")?;
            Ok(driver::spawn(greeted?))
        })
    }

    /// Makes `session` the one that `status` shows and whose answers the cache serves.
    pub fn adopt(&self, session: Option<&OpenSession>) {
        self.context().monitor.set_link(session.map(|session| session.shared.info.clone()));
        if let Some(session) = session {
            self.context().resolves().set_scope(session.scope());
            info!("connected to {}", session.info().url);
        }
    }

    /// One session with the first node that welcomes us, and no redial.
    pub(crate) fn connect_once(self) -> Resolver {
        let connect = async move {
            for (index, url) in self.urls().iter().enumerate() {
                match self.dial(index).await {
                    Ok(session) => return Some(self.adopt_until_closed(session)),
                    Err(error) => warn!("cannot reach {url} ({error:#})"),
                }
            }
            None
        };
        let session = tokio::spawn(connect).map(|joined| joined.ok().flatten()).shared();
        Resolver::from_fn(move |request: Request| {
            session.clone().then(async move |session| {
                let answer = async { session?.resolve(request.message()).await }.await;
                let gone = || Answer::refusal(reason::SERVER_UNREACHABLE, "The link is gone, and no layer redials.");
                Ok(answer.unwrap_or_else(gone))
            })
        })
    }

    fn adopt_until_closed(&self, session: OpenSession) -> OpenSession {
        self.adopt(Some(&session));
        let (dialler, watched) = (self.clone(), session.clone());
        tokio::spawn(async move {
            watched.closed().await;
            dialler.adopt(None);
        });
        session
    }
}
