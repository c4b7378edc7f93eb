//! What lasts for as long as a watchdog or node runs.

use super::companions::Companions;
use super::setup::Setup;
use crate::stores::{Owner, Stores};
use meshdog_core::config::{Digest, Files, Name};
use meshdog_core::registry::Kind;
use meshdog_core::session::node::Access;
use meshdog_core::video::{Engines, Extractor, Gateway, ResolveCache};
use meshdog_core::{Cache, Contents, Context, Result, Role};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use tokio::time::timeout;

/// How long callers, links and companions get to finish when the process stops.
const GRACE: Duration = Duration::from_secs(2);
/// The value of `node.gateway` that names no plugin.
const NO_GATEWAY: &str = "none";

pub struct Process {
    pub context: Context,
    pub gateway: Option<Arc<dyn Gateway>>,
    is_gateway_stopped: AtomicBool,
    pub companions: Companions,
    extractor: Arc<Extractor>,
    resolves: ResolveCache,
    /// The keys that all this was built from, each with the digest that it had.
    fixed_keys: Vec<(String, u64)>,
    /// What the gateway adds to the digest of the node's answers.
    gateway_digest: Digest,
}

impl Process {
    /// `has_gateway` is false for a process that ends before a player could fetch anything from it.
    pub fn new(setup: &Setup, context: Context, has_gateway: bool) -> Result<Self> {
        let Setup { config, registry } = setup;
        let gateway = match &config.node.gateway {
            name if &**name == NO_GATEWAY => None,
            name => registry.gateway_named("node.gateway", name, &context)?.filter(|_| has_gateway),
        };
        let caches = match context.role {
            Role::Watchdog => resolve_caches(setup, "cache.resolves", &config.cache.resolves, Contents::Resolves),
            Role::Node => resolve_caches(setup, "cache.node", &config.cache.node, Contents::NodeResolves),
        };
        let extractor = Arc::<Extractor>::default();
        let resolves =
            ResolveCache::new(caches?, context.role == Role::Node, gateway.clone(), Arc::downgrade(&extractor));
        let gateway_name = gateway.as_ref().map_or(NO_GATEWAY, |_| &config.node.gateway);
        Ok(Self {
            fixed_keys: fixed_keys(setup, context.role).map(|key| (key.clone(), digest_of(setup, &key))).collect(),
            gateway_digest: Digest::default().with(gateway_name),
            context: context.with(resolves.clone()),
            companions: Companions::default(),
            is_gateway_stopped: false.into(),
            gateway,
            extractor,
            resolves,
        })
    }

    /// The context for the plugins of the stack that `setup` describes.
    pub fn context_for(&self, setup: &Setup) -> Context {
        let Setup { config, registry } = setup;
        let own_scope = Engines::digest(self.gateway_digest.clone(), registry, &config.node.engines).finish();
        self.context.clone().with(config.policy.clone()).with(self.resolves.under(config.policy.clone(), own_scope))
    }

    /// The keys that `setup` changes, but that cannot change while the process runs.
    pub fn needing_restart(&self, setup: &Setup) -> Vec<String> {
        let changed = self.fixed_keys.iter().filter(|(key, digest)| digest_of(setup, key) != *digest);
        changed.map(|(key, _)| key.clone()).collect()
    }

    /// Has the gateway and the cache go by `engines` from now on.
    pub fn use_engines(&self, engines: Engines, access: Access) {
        self.extractor.replace(engines, access);
    }

    /// All that `meshdog cache` shows of it, while it has `engines`.
    pub fn stores(&self, engines: &Engines) -> Stores {
        let answers = self.resolves.caches().iter().map(|cache| ("answers", Owner::Cache(cache.clone())));
        let media = self.gateway.iter().map(|gateway| ("media", Owner::Gateway(gateway.clone())));
        Stores(answers.chain(media).chain(engines.all().map(|(name, engine)| (name, Owner::Engine(engine)))).collect())
    }

    pub async fn start_gateway(&self) -> Result<()> {
        let Some(gateway) = &self.gateway else { return Ok(()) };
        gateway.start(self.extractor.clone()).await
    }

    /// Lets the gateway finish what it is sending.
    pub async fn stop_gateway(&self) {
        if let Some(gateway) = self.gateway.as_ref().filter(|_| !self.is_gateway_stopped.swap(true, Relaxed)) {
            gateway.stop().await;
        }
    }

    /// Gives its tasks a moment to finish, stops the engines, and saves the resolve cache.
    pub async fn stop(&self) {
        self.context.shutdown.cancel();
        self.context.tasks.close();
        let finished = async { tokio::join!(self.context.tasks.wait(), self.stop_gateway()) };
        timeout(GRACE, finished).await.ok();
        tokio::join!(self.resolves.flush(), self.extractor.stop());
    }
}

/// The cache `name` and, if other machines read that, one for the URLs that play only from this machine.
fn resolve_caches(setup: &Setup, key: &str, name: &Name, contents: Contents) -> Result<Vec<Arc<dyn Cache>>> {
    let cache = setup.cache(key, name, contents)?;
    let private = cache.is_shared().then(|| setup.cache("cache.private", &setup.config.cache.private, contents));
    Ok([cache].into_iter().chain(private.transpose()?).collect())
}

fn fixed_keys(setup: &Setup, role: Role) -> impl Iterator<Item = String> {
    let (keys, kinds): (&[_], &[_]) = match role {
        Role::Watchdog => (&["pipe.path", "cache.resolves", "cache.welcomes"], &[Kind::Cache, Kind::Gateway]),
        Role::Node => (&["node.listen", "node.admin", "cache.node"], &[Kind::Cache, Kind::Gateway, Kind::Transport]),
    };
    let plugins = setup.registry.plugins().filter(|plugin| kinds.contains(&plugin.kind));
    let keys = keys.iter().chain(&["state_dir", "data_dir", "cache.private", "node.gateway"]);
    keys.map(|&key| key.into()).chain(plugins.map(|plugin| plugin.key()))
}

fn digest_of(setup: &Setup, key: &str) -> u64 {
    Digest::default().with_key(setup.registry.settings(), key, Files::Secrets).finish()
}
