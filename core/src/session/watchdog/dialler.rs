//! Opening sessions.

use super::requests::OpenSession;
use super::upstream::{Peer, Upstream};
use super::{driver, handshake};
use crate::config::Endpoint;
use crate::context::Context;
use crate::protocol::reason;
use crate::request::{Answer, Request, Resolver};
use crate::route::{LinkInUse, OpenLink};
use anyhow::{Context as _, Result};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use std::sync::Arc;
use std::time::Duration;
use tokio_util::task::AbortOnDropHandle;
use tracing::{info, warn};

/// A dial fails if it has not been welcomed by then.
const DIAL_TIMEOUT: Duration = Duration::from_secs(5);

/// A factory of sessions, which is what the reconnect layer wraps.
#[derive(Clone)]
pub struct Dialler {
    upstream: Arc<Upstream>,
    peers: Arc<[Arc<Peer>]>,
    link: LinkInUse,
}

impl Dialler {
    /// Checks that no token could leave the machine unencrypted.
    pub fn new(upstream: Upstream) -> Result<Self> {
        let peers = upstream.urls.iter().map(|endpoint| Peer::new(endpoint, &upstream).map(Arc::new));
        let peers: Arc<[_]> = peers.collect::<Result<_>>()?;
        let link = LinkInUse::default();
        link.set(peers.first().context("there is no node to dial")?.scope, None);
        Ok(Self { upstream: upstream.into(), peers, link })
    }

    /// The session that has been [adopted](Self::adopt).
    pub fn link(&self) -> &LinkInUse {
        &self.link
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
        let upstream = self.upstream.clone();
        let peer = self.peers.get(index).cloned();
        Box::pin(async move {
            let greeting = handshake::greet(upstream, peer.context("there is no such node")?);
            let greeted = tokio::time::timeout(DIAL_TIMEOUT, greeting).await.ok().context("no welcome within 5 s")?;
            Ok(driver::spawn(greeted?))
        })
    }

    /// Makes `session` the one that `status` shows and whose answers the cache serves.
    pub fn adopt(&self, session: Option<&OpenSession>) {
        let Some(session) = session else { return self.link.set(self.link.scope(), None) };
        let link = OpenLink { outbox: session.outbox().clone(), info: session.shared.info.clone() };
        self.link.set(session.scope(), Some(link));
        info!("connected to {}", session.info().url);
    }

    /// One session with the first node that welcomes us, and no redial.
    pub(crate) fn connect_once(self) -> Resolver {
        let (sender, connected) = tokio::sync::oneshot::channel();
        let connect = async move {
            for (index, url) in self.urls().iter().enumerate() {
                match self.dial(index).await {
                    Ok(session) => {
                        self.adopt(Some(&session));
                        sender.send(session.clone()).ok();
                        session.closed().await;
                        return self.adopt(None);
                    }
                    Err(error) => warn!("cannot reach {url} ({error:#})"),
                }
            }
        };
        let task = AbortOnDropHandle::new(tokio::spawn(connect));
        let session = connected.map(Result::ok).shared();
        Resolver::from_fn(move |request: Request| {
            let _connected_while_the_service_lives = &task;
            session.clone().then(async move |session| {
                let answer = async { session?.ask(&request).await }.await;
                let gone = || Answer::refusal(reason::SERVER_UNREACHABLE, "The link is gone, and no layer redials.");
                Ok(answer.unwrap_or_else(gone))
            })
        })
    }
}
