//! The watchdog's stack, top to bottom.

use super::companions::{self, Built};
use super::identity::Identity;
use super::process::Process;
use super::setup::Setup;
use super::upstream::{self, LinkParts, UrlList};
use crate::pipe::{Status, actions};
use crate::stores::{Owner, Stores};
use anyhow::Context as _;
use meshdog_core::config::Span;
use meshdog_core::context::ClientId;
use meshdog_core::dispatcher::Actions;
use meshdog_core::doctor::{Finding, Inspection, Step};
use meshdog_core::monitor::Monitor;
use meshdog_core::route::{LinkInfo, Routes};
use meshdog_core::router::Router;
use meshdog_core::session::node::{Access, Limits, Node, Parts};
use meshdog_core::video::{self, Engines, Rules};
use meshdog_core::{Contents, Dialler, Dispatcher, Endpoint, Result, Role};
use std::sync::Arc;

const EMBEDDED: &str = "embedded:";

/// A watchdog that has been composed and not started.
pub struct WatchdogStack {
    identity: Identity,
    lasting: Lasting,
    stack: Stack,
}

/// A watchdog that is running.
pub struct RunningWatchdog {
    lasting: Lasting,
    node: Node,
    dispatcher: Dispatcher,
}

struct Lasting {
    process: Process,
    links: LinkParts,
    /// Of the embedded node, whose frames and answers the watchdog has counted already.
    node_monitor: Arc<Monitor>,
    /// False in a command that does one thing and ends: it has no companions or gateway, and warms nothing up.
    keeps_running: bool,
}

/// What one config makes of the watchdog.
struct Stack {
    actions: Actions,
    router: Arc<Router>,
    node: Parts,
    engines: Engines,
    companions: Vec<Built>,
}

impl WatchdogStack {
    /// The watchdog that the config describes.
    pub fn compose(setup: &Setup) -> Result<Self> {
        Self::new(setup, &upstream::url_lists(setup)?, true)
    }

    /// The same watchdog for a command that does one thing and ends.
    pub fn alone(setup: &Setup) -> Result<Self> {
        Self::new(setup, &upstream::url_lists(setup)?, false)
    }

    /// Like [`alone`](Self::alone), with `urls`, which come from `key`, as its only route.
    pub fn dialling(setup: &Setup, key: &str, urls: &[Endpoint]) -> Result<Self> {
        Self::new(setup, &[(key, urls)], false)
    }

    fn new(setup: &Setup, lists: &[UrlList], keeps_running: bool) -> Result<Self> {
        let identity = Identity::load(&setup.config.state_dir)?;
        let context = setup.context(Role::Watchdog).with(ClientId(identity.client_id.as_str().into()));
        let links = LinkParts {
            embedded: setup.registry.transports("upstream.urls", &[EMBEDDED.parse()?], &context)?,
            welcomes: setup.cache("cache.welcomes", &setup.config.cache.welcomes, Contents::Welcomes)?,
        };
        let process = Process::new(setup, context, keeps_running)?;
        let lasting = Lasting { process, links, node_monitor: Arc::default(), keeps_running };
        Ok(Self { stack: lasting.stack(setup, lists)?, lasting, identity })
    }

    /// Where its requests can go.
    pub fn routes(&self) -> &Routes {
        self.stack.router.routes()
    }

    pub(crate) fn stores(&self) -> Stores {
        self.lasting.stores(&self.stack.engines)
    }

    /// Starts the embedded node, the link and the companions.
    pub async fn start(self) -> Result<(RunningWatchdog, Dispatcher)> {
        let router = self.stack.router.clone();
        let (running, _) = self.start_undialled().await?;
        router.connect();
        let dispatcher = running.dispatcher.clone();
        Ok((running, dispatcher))
    }

    /// Like [`start`](Self::start), but leaves the dialling of the usual route to the caller.
    pub async fn start_undialled(self) -> Result<(RunningWatchdog, Dialler)> {
        let Self { identity, lasting, stack } = self;
        let context = lasting.process.context.clone();
        identity.save(&context.tasks);
        let dialler = stack.router.dialler().context("there is no route")?.clone();
        let node = Node::new(stack.node.clone(), context.clone(), lasting.node_monitor.clone());
        let endpoint = EMBEDDED.parse()?;
        tokio::spawn(node.clone().serve(lasting.links.embedded.get(&endpoint)?.listen(&endpoint).await?));
        let running = RunningWatchdog { dispatcher: Dispatcher::new(Actions::default(), context), lasting, node };
        running.install(stack);
        running.lasting.process.start_gateway().await?;
        Ok((running, dialler))
    }
}

impl Lasting {
    fn stores(&self, engines: &Engines) -> Stores {
        let mut stores = self.process.stores(engines);
        stores.0.push(("welcomes", Owner::Cache(self.links.welcomes.clone())));
        stores
    }

    fn stack(&self, setup: &Setup, lists: &[UrlList]) -> Result<Stack> {
        setup.check_loaded()?;
        let Setup { config, registry } = setup;
        let gateway = &self.process.gateway;
        let context = self.process.context_for(setup);
        let protocol = setup.protocol(&context)?;
        let router = Arc::new(upstream::router(setup, lists, &self.links, &protocol, &context)?);
        let context = context.with(router.routes().clone());

        let layers = registry.request_layers("layers.request", &config.layers.request, true, &context)?;
        let resolver = layers.around(video::route_service(router.clone(), config.policy.clone(), gateway.clone()));
        let mut table = video::watchdog_actions(config.rules.clone(), router.routes().clone(), resolver, &context);
        table.extend(protocol.actions.iter().map(|(name, action)| (*name, router.entry_for(action.clone()))));

        // The embedded node has no rules or layers of its own, since the watchdog's stand in front of it.
        let is_embedded = lists.iter().any(|(_, urls)| urls.iter().any(Endpoint::is_embedded));
        let names: &[_] = if is_embedded { &config.node.engines } else { &[] };
        let engines = Engines::build(registry, names, config.node.limits, &context)?;
        let resolver = video::engine_service(engines.clone(), gateway.clone(), Role::Watchdog);
        let resolve = video::node_action(Rules::default(), resolver, self.node_monitor.clone(), None);
        // It admits this machine only, and never tires of its watchdog's silence.
        let limits = Limits { idle: Span::LONGEST, ..Limits::default() };
        let node = Parts { limits, ..setup.node_parts(protocol, resolve, &engines, &context)? };

        let status = Status { routes: router.routes().clone(), gateway: gateway.clone(), ..Status::default() };
        table.extend(actions(status, self.stores(&engines)));
        let companions = if self.keeps_running { companions::build(setup, &context)? } else { Vec::new() };
        let actions = Actions { table, route: router.routes().usual().cloned() };
        Ok(Stack { actions, router, node, engines, companions })
    }
}

impl RunningWatchdog {
    /// What hands its callers' requests to their actions.
    pub fn dispatcher(&self) -> &Dispatcher {
        &self.dispatcher
    }

    /// Goes on with `setup`, and returns the keys that it changes but that need a restart. After an error nothing
    /// has changed. This reads files, and so blocks; it must be called within the runtime.
    pub fn reload(&self, setup: &Setup) -> Result<Vec<String>> {
        let stack = self.lasting.stack(setup, &upstream::url_lists(setup)?)?;
        let router = stack.router.clone();
        self.node.reload(stack.node.clone());
        self.install(stack);
        router.connect();
        Ok(self.lasting.process.needing_restart(setup))
    }

    fn install(&self, stack: Stack) {
        let process = &self.lasting.process;
        if let Some(usual) = stack.router.routes().usual() {
            process.context.monitor.show_link(usual.link().clone());
            // Engines that are only a fallback start at their first job.
            if self.lasting.keeps_running && usual.urls().first().is_some_and(Endpoint::is_embedded) {
                stack.engines.start();
            }
        }
        process.use_engines(stack.engines, Access::default());
        self.dispatcher.replace(stack.actions);
        process.companions.run(stack.companions, &self.dispatcher);
    }

    /// Answers the waiting callers, closes the links, and saves the caches.
    pub async fn stop(&self) {
        self.lasting.process.stop().await;
        self.lasting.links.welcomes.flush().await;
    }
}

impl Setup {
    /// Dials `url` as the watchdog would, and says what was agreed.
    pub(crate) async fn reach(&self, url: &Endpoint) -> Result<LinkInfo> {
        let stack = WatchdogStack::dialling(self, "upstream.urls", std::slice::from_ref(url))?;
        let (running, dialler) = stack.start_undialled().await?;
        let link = dialler.dial(0).await.map(|session| session.info());
        running.stop().await;
        link
    }

    /// Runs a plugin's part in `doctor` or `install`. `is_running` says whether the process in `role` is.
    pub(crate) async fn run_step(&self, step: &Step, role: Role, is_running: bool) -> Vec<Finding> {
        let lists = upstream::url_lists(self).unwrap_or_default();
        let has_node = role == Role::Node || lists.iter().any(|(_, urls)| urls.iter().any(Endpoint::is_embedded));
        let mut plugins = self.registry.plugins().filter(|plugin| plugin.name == step.plugin);
        let is_in_use = plugins.any(|plugin| self.config.names(plugin) && (has_node || !plugin.kind.is_of_node()));
        let inspection =
            Inspection { context: self.context(role), is_in_use, pipe: self.config.pipe_of(role), is_running };
        step.run(self.registry.settings(), inspection).await
    }
}
