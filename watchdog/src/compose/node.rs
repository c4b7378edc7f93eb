//! The stack of a node that others dial.

use super::companions::{self, Built};
use super::process::Process;
use super::setup::Setup;
use crate::pipe::{Status, actions};
use crate::stores::Stores;
use anyhow::Context as _;
use ipnet::IpNet;
use meshdog_core::dispatcher::Actions;
use meshdog_core::session::node::{Access, Node, Parts};
use meshdog_core::video::{self, Engines};
use meshdog_core::{Context, Dispatcher, Endpoint, Listener, Result, Role, Transports, lock};
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tracing::warn;

/// A node that has been composed and not started.
pub struct NodeStack {
    process: Process,
    stack: Stack,
    listen: Vec<Endpoint>,
    transports: Transports,
}

/// A node that is running.
pub struct RunningNode {
    /// Where `node.listen` has it listen, with the ports that the system chose.
    pub endpoints: Vec<Endpoint>,
    /// Its process.
    pub context: Context,
    process: Process,
    node: Node,
    /// All that it listens on, which no later config may leave unguarded.
    listening: Arc<Mutex<Vec<Endpoint>>>,
    /// Serves meshdog's own commands, which no link can reach.
    pub(crate) commands: Dispatcher,
    drain: Mutex<Duration>,
}

/// What one config makes of the node.
struct Stack {
    parts: Parts,
    engines: Engines,
    companions: Vec<Built>,
    drain: Duration,
}

impl NodeStack {
    /// The node that the config describes.
    pub fn compose(setup: &Setup) -> Result<Self> {
        let listen = setup.config.node.listen.0.clone();
        let process = Process::new(setup, setup.context(Role::Node), true)?;
        let transports = setup.registry.transports("node.listen", &listen, &process.context)?;
        Ok(Self { stack: Stack::new(setup, &process, &listen)?, process, listen, transports })
    }

    pub(crate) fn stores(&self) -> Stores {
        self.process.stores(&self.stack.engines)
    }

    /// Opens every listener, and then begins to serve.
    pub async fn start(self) -> Result<RunningNode> {
        let mut listeners = Vec::new();
        for endpoint in &self.listen {
            let listening = self.transports.get(endpoint)?.listen(endpoint).await;
            listeners.push(listening.with_context(|| format!("node.listen: {endpoint}"))?);
        }
        let mut running = self.start_unbound().await?;
        running.endpoints = listeners.iter().map(|listener| listener.endpoint()).collect();
        listeners.into_iter().try_for_each(|listener| running.serve(listener))?;
        Ok(running)
    }

    /// Starts the node without `node.listen`, for a program that has [listeners](RunningNode::serve) of its own.
    pub async fn start_unbound(self) -> Result<RunningNode> {
        let Self { process, stack, .. } = self;
        let context = process.context.clone();
        let node = Node::new(stack.parts.clone(), context.clone(), context.monitor.clone());
        let running = RunningNode {
            endpoints: Vec::new(),
            commands: Dispatcher::new(Actions::default(), context.clone()),
            context,
            process,
            node,
            listening: Arc::default(),
            drain: stack.drain.into(),
        };
        running.install(stack);
        running.process.start_gateway().await?;
        Ok(running)
    }
}

impl Stack {
    fn new(setup: &Setup, process: &Process, listening: &[Endpoint]) -> Result<Self> {
        setup.check_loaded()?;
        let Setup { config, registry } = setup;
        let context = process.context_for(setup);
        let layers = registry.request_layers("layers.node", &config.layers.node, false, &context)?;
        let access = access(setup, listening)?;
        let engines = Engines::build(registry, &config.node.engines, config.node.limits, &context)?;
        let resolver = layers.around(video::engine_service(engines.clone(), process.gateway.clone(), Role::Node));
        let resolve =
            video::node_action(config.rules.clone(), resolver, context.monitor.clone(), Some(context.shared()));
        let parts = Parts { access, ..setup.node_parts(setup.protocol(&context)?, resolve, &engines, &context)? };
        Ok(Self { parts, engines, companions: companions::build(setup, &context)?, drain: config.node.drain.0 })
    }
}

impl RunningNode {
    /// What hands its requests to their actions.
    pub fn dispatcher(&self) -> &Dispatcher {
        self.node.dispatcher()
    }

    /// Accepts links from `listener` in the background, unless that would let in strangers by accident.
    pub fn serve(&self, listener: Box<dyn Listener>) -> Result<()> {
        self.node.check_listen(&listener.endpoint())?;
        lock(&self.listening).push(listener.endpoint());
        tokio::spawn(self.node.clone().serve(listener));
        Ok(())
    }

    /// Goes on with `setup`, and returns the keys that it changes but that need a restart. After an error nothing
    /// has changed. This reads files, and so blocks; it must be called within the runtime.
    pub fn reload(&self, setup: &Setup) -> Result<Vec<String>> {
        let stack = Stack::new(setup, &self.process, &lock(&self.listening).clone())?;
        self.node.reload(stack.parts.clone());
        self.install(stack);
        Ok(self.process.needing_restart(setup))
    }

    fn install(&self, stack: Stack) {
        *lock(&self.drain) = stack.drain;
        let gateway = self.process.gateway.clone();
        let status = Status { listening: self.listening.clone(), gateway, ..Status::default() };
        self.commands
            .replace(Actions { table: actions(status, self.process.stores(&stack.engines)).into(), route: None });
        stack.engines.start();
        self.process.use_engines(stack.engines, stack.parts.access);
        self.process.companions.run(stack.companions, self.dispatcher());
    }

    /// Takes no more connections, and waits for running requests to be answered and media to be sent.
    pub async fn drain(&self) {
        self.context.shutdown.cancel();
        let limit = *lock(&self.drain);
        let drained = async { tokio::join!(self.node.drained(), self.process.stop_gateway()) };
        if tokio::time::timeout(limit, drained).await.is_err() {
            warn!("some work did not finish within node.drain");
        }
    }

    /// Stops the engines and saves the cache.
    pub async fn stop(&self) {
        self.process.stop().await;
    }
}

fn access(setup: &Setup, listening: &[Endpoint]) -> Result<Access> {
    let node = &setup.config.node;
    let network = |text: &String| {
        let network = text.trim().parse::<IpNet>().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
        let problem = format!("`{text}` is not an address or a network such as 10.0.0.0/8");
        network.map_err(|_| setup.mistake("node.trusted_proxies", problem))
    };
    let proxies = node.trusted_proxies.iter().map(network).collect::<Result<_>>()?;
    let access =
        Access::new(&node.tokens, node.open_to_anyone, proxies).map_err(|error| setup.mistake("node.tokens", error))?;
    for endpoint in listening {
        access.check_listen(endpoint).map_err(|error| setup.mistake("node.listen", error))?;
    }
    if let Some(admin) = node.admin.filter(|admin| !admin.ip().is_loopback()) {
        return Err(
            setup.mistake("node.admin", format!("{admin} is not a loopback address, and the metrics need no token"))
        );
    }
    Ok(access)
}
