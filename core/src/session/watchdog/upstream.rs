//! What a watchdog knows of its nodes.

use super::liveness::Heartbeat;
use crate::cache::Cache;
use crate::codec::Formats;
use crate::config::{Endpoint, Secret};
use crate::context::Context;
use crate::route::Scope;
use crate::session::dialect::Dialect;
use crate::sync::lock;
use crate::transport::Transports;
use crate::upgrade::Upgrader;
use anyhow::{Context as _, Result, ensure};
use http::HeaderValue;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use tokio::time::Instant;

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

/// One of the [`Upstream::urls`].
pub(super) struct Peer {
    pub endpoint: Endpoint,
    pub scope: Scope,
    pub authorization: Option<HeaderValue>,
    pub history: Mutex<History>,
}

/// What one session with a node leaves for the next.
#[derive(Default)]
pub(super) struct History {
    /// It broke the agreement on formats, so it is offered only json.
    pub json_only: bool,
    /// Formats whose codec failed on its frames.
    pub broken_formats: Vec<String>,
    /// It confirmed a welcome that we do not have, and has not sent a whole one since.
    pub owes_welcome: bool,
    /// When each action that it has limited may be sent again.
    pub pauses: BTreeMap<&'static str, Instant>,
}

impl Peer {
    /// Checks that its token could not leave the machine unencrypted.
    pub fn new(endpoint: &Endpoint, upstream: &Upstream) -> Result<Self> {
        let authorization = upstream.tokens.get(endpoint).map(|token| {
            let is_safe = endpoint.is_local() || upstream.transports.get(endpoint)?.is_encrypted(endpoint);
            ensure!(is_safe, "the token for {endpoint} would cross the network unencrypted; use wss://");
            let line = token.lines().next().filter(|_| token.lines().count() == 1);
            let header = line.and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok());
            let mut header = header.with_context(|| format!("the token for {endpoint} is not one line of text"))?;
            header.set_sensitive(true);
            Ok(header)
        });
        let authorization = authorization.transpose()?;
        Ok(Self { endpoint: endpoint.clone(), scope: endpoint.into(), authorization, history: Mutex::default() })
    }

    pub fn is_paused(&self, action: &str) -> bool {
        lock(&self.history).pauses.get(action).is_some_and(|&until| Instant::now() < until)
    }
}
