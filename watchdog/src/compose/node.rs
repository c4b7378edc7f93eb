//! The stack of a node that others dial.

use super::Setup;
use anyhow::Context as _;
use ipnet::IpNet;
use meshdog_core::node::{Access, Node, Parts};
use meshdog_core::registry::Transports;
use meshdog_core::video::ResolveCache;
use meshdog_core::{Contents, Context, Endpoint, Result, Role};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;
use tracing::warn;

/// A node that has been composed and not started.
pub struct NodeStack {
    running: RunningNode,
    transports: Transports,
}

/// A node that is listening.
pub struct RunningNode {
    /// Where it listens, with the ports that the system chose.
    pub endpoints: Vec<Endpoint>,
    /// Its process.
    pub context: Context,
    node: Arc<Node>,
    drain: Duration,
}

impl NodeStack {
    /// The node that the config describes.
    pub fn compose(setup: &Setup) -> Result<Self> {
        let (config, registry) = (&setup.config, &setup.registry);
        let caches = setup.resolve_caches("cache.node", &config.cache.node, Contents::NodeResolves)?;
        let context = setup.context(Role::Node, "", ResolveCache::with_served_index(caches));
        let transports = registry.transports("node.listen", &config.node.listen, &context)?;
        let layers = registry.request_layers("layers.node", &config.layers.node, false, &context)?;
        let parts = Parts {
            access: access(setup)?,
            limits: config.node.limits,
            ..setup.node_parts(context.clone(), &registry.all_formats(&context)?)?
        };
        let node = Node::new(parts, Some(&layers));
        let running =
            RunningNode { endpoints: config.node.listen.0.clone(), context, node, drain: config.node.drain.0 };
        Ok(Self { running, transports })
    }

    /// Opens every listener, and then begins to serve.
    pub async fn start(self) -> Result<RunningNode> {
        let Self { mut running, transports } = self;
        let mut listeners = Vec::new();
        for endpoint in &mut running.endpoints {
            let listening = transports.get(endpoint)?.listen(endpoint).await;
            *endpoint = listeners.push_mut(listening.with_context(|| format!("node.listen: {endpoint}"))?).endpoint();
        }
        running.node.start_engines();
        for listener in listeners {
            tokio::spawn(running.node.clone().serve(listener));
        }
        Ok(running)
    }
}

impl RunningNode {
    /// Takes no more connections, and waits for running resolves to be answered.
    pub async fn drain(&self) {
        self.context.shutdown.cancel();
        if tokio::time::timeout(self.drain, self.node.drained()).await.is_err() {
            warn!("some resolves did not finish within node.drain");
        }
    }

    /// Stops the engines and saves the cache.
    pub async fn stop(self) {
        self.context.shutdown.cancel();
        let resolves = self.context.resolves();
        tokio::join!(self.node.stop_engines(), resolves.flush());
    }
}

fn access(setup: &Setup) -> Result<Access> {
    let node = &setup.config.node;
    let network = |text: &String| {
        let network = text.trim().parse::<IpNet>().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
        let problem = format!("`{text}` is not an address or a network such as 10.0.0.0/8");
        network.map_err(|_| setup.mistake("node.trusted_proxies", problem))
    };
    let proxies = node.trusted_proxies.iter().map(network).collect::<Result<_>>()?;
    let access =
        Access::new(&node.tokens, node.open_to_anyone, proxies).map_err(|error| setup.mistake("node.tokens", error))?;
    for endpoint in node.listen.iter() {
        access.check_listen(endpoint).map_err(|error| setup.mistake("node.listen", error))?;
    }
    if let Some(admin) = node.admin.filter(|admin| !admin.ip().is_loopback()) {
        return Err(
            setup.mistake("node.admin", format!("{admin} is not a loopback address, and the metrics need no token"))
        );
    }
    Ok(access)
}
