//! Where a watchdog's request goes.

use crate::config::Endpoint;
use crate::extension::Outbox;
use crate::sync::lock;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::fmt;
use std::sync::{Arc, Mutex};

/// A list of nodes in order of preference, with a link of its own to the best one that works.
#[derive(Clone)]
pub struct Route(Arc<Parts>);

struct Parts {
    index: usize,
    urls: Vec<Endpoint>,
    link: LinkInUse,
    fallback: Option<Route>,
}

impl Route {
    pub(crate) fn new(index: usize, urls: Vec<Endpoint>, link: LinkInUse, fallback: Option<Self>) -> Self {
        Self(Arc::new(Parts { index, urls, link, fallback }))
    }

    /// Tells it from the other routes of its config.
    pub fn index(&self) -> usize {
        self.0.index
    }

    /// Its nodes.
    pub fn urls(&self) -> &[Endpoint] {
        &self.0.urls
    }

    /// Its link.
    pub fn link(&self) -> &LinkInUse {
        &self.0.link
    }

    /// The route to the embedded node alone, if that is listed after other nodes.
    pub fn fallback(&self) -> Option<&Self> {
        self.0.fallback.as_ref()
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.urls().iter().map(Endpoint::to_string)).join(", then "))
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Every route of a config. A watchdog's context [provides](crate::Context::get) it to request layers.
#[derive(Clone, Debug, Default)]
pub struct Routes(pub(crate) Vec<Route>);

impl Routes {
    /// All of them, from the usual one.
    pub fn all(&self) -> &[Route] {
        &self.0
    }

    /// The route of `upstream.urls`, which a request takes unless a rule or a layer gives it another.
    pub fn usual(&self) -> Option<&Route> {
        self.0.first()
    }

    /// The route to exactly `urls`, if the config has one.
    pub fn to(&self, urls: &[Endpoint]) -> Option<&Route> {
        self.0.iter().find(|route| route.urls() == urls)
    }
}

/// Whose cache entries an answer belongs among. The default is this process's own node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Scope(pub(crate) u64);

/// A digest, since the URL may hold credentials and the cache may be a file.
impl From<&Endpoint> for Scope {
    fn from(upstream: &Endpoint) -> Self {
        if upstream.is_embedded() {
            return Self::default();
        }
        Self(Sha256::digest(upstream.url().as_str())[..8].iter().fold(0, |id, &byte| id << 8 | u64::from(byte)))
    }
}

/// The link that a route has now. Clones share it.
#[derive(Clone, Default)]
pub struct LinkInUse(Arc<Mutex<(Scope, Option<OpenLink>)>>);

pub(crate) struct OpenLink {
    pub outbox: Outbox,
    /// A late welcome changes it.
    pub info: Arc<Mutex<LinkInfo>>,
}

impl LinkInUse {
    /// The scope of its node, or of the last one while it is down.
    pub fn scope(&self) -> Scope {
        lock(&self.0).0
    }

    /// Sends on it, while it is up.
    pub fn outbox(&self) -> Option<Outbox> {
        lock(&self.0).1.as_ref().map(|link| link.outbox.clone())
    }

    /// What was agreed on it, while it is up.
    pub fn info(&self) -> Option<LinkInfo> {
        lock(&self.0).1.as_ref().map(|link| lock(&link.info).clone())
    }

    pub(crate) fn set(&self, scope: Scope, link: Option<OpenLink>) {
        *lock(&self.0) = (scope, link);
    }
}

/// What a watchdog and a node agreed on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LinkInfo {
    /// Where the link leads.
    pub url: Endpoint,
    /// The name in the node's welcome.
    pub node: Option<String>,
    /// The subprotocol that the node echoed.
    pub subprotocol: Option<String>,
    /// The protocol version in use.
    pub version: u8,
    /// The node's answer to the offer of compression.
    pub compression: Option<String>,
    /// The format of the node's messages.
    pub format: String,
    /// Whether the node confirmed the remembered welcome.
    pub welcome_cached: bool,
    /// The extensions that are switched on.
    pub extensions: Vec<String>,
    /// The features that the welcome lists.
    #[serde(default)]
    pub features: Vec<String>,
    /// From the start of the dial to the end of the upgrade.
    pub upgrade_ms: f64,
    /// From the upgrade to the welcome: on a v3 link, one round trip.
    pub round_trip_ms: f64,
}

impl LinkInfo {
    /// Whether the welcome lists `feature`.
    pub fn lists(&self, feature: &str) -> bool {
        self.features.iter().any(|listed| listed == feature)
    }
}
