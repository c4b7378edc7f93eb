//! The watchdog's stack, top to bottom.

use super::identity::Identity;
use super::{Setup, handoff};
use meshdog_core::node::Node;
use meshdog_core::registry::Layers;
use meshdog_core::video::ResolveCache;
use meshdog_core::{Cache, Companion, Contents, Context, Dialler, Dispatcher, Endpoint, Result, Role};
use meshdog_core::{Transport, Upstream};
use meshdog_transport_embedded::SCHEME as EMBEDDED;
use std::sync::Arc;
use std::time::Duration;
use tracing::warn;

/// How long callers, links and companions get to finish when the watchdog stops.
const GRACE: Duration = Duration::from_secs(2);

/// A watchdog that has been composed and not started.
pub struct WatchdogStack {
    identity: Identity,
    layers: Layers,
    dialler: Dialler,
    /// For the embedded node alone, if that comes after other nodes in `upstream.urls`.
    handoff: Option<Dialler>,
    embedded: Option<(Arc<Node>, Arc<dyn Transport>, Endpoint)>,
    /// Whether the embedded node's engines start before their first job. They do not if it is only a fallback.
    warms_up: bool,
    welcomes: Arc<dyn Cache>,
    companions: Vec<(&'static str, Arc<dyn Companion>)>,
}

impl WatchdogStack {
    /// The watchdog that the config describes.
    pub fn compose(setup: &Setup) -> Result<Self> {
        let upstream = &setup.config.upstream;
        if let Some(stray) = upstream.tokens.keys().find(|endpoint| !upstream.urls.contains(endpoint)) {
            return Err(setup.mistake("upstream.tokens", format!("{stray} is not among upstream.urls")));
        }
        Self::dialling(setup, "upstream.urls", &upstream.urls)
    }

    /// The same watchdog with `urls`, which come from `key`, in place of its own.
    pub fn dialling(setup: &Setup, key: &str, urls: &[Endpoint]) -> Result<Self> {
        let (config, registry) = (&setup.config, &setup.registry);
        let identity = Identity::load(&config.state_dir)?;
        let resolves = setup.resolve_caches("cache.resolves", &config.cache.resolves, Contents::Resolves)?;
        let context = setup.context(Role::Watchdog, &identity.client_id, ResolveCache::new(resolves));
        let all_formats = registry.all_formats(&context)?;

        let layers = registry.request_layers("layers.request", &config.layers.request, true, &context)?;
        let upstream = Upstream {
            urls: urls.into(),
            tokens: config.upstream.tokens.clone(),
            heartbeat: config.upstream.heartbeat,
            dialect: setup.dialect(&context)?,
            formats: registry.pick_formats("upstream.accept_formats", &config.upstream.accept_formats, &all_formats)?,
            welcomes: setup.cache("cache.welcomes", &config.cache.welcomes, Contents::Welcomes)?,
            upgrader: registry.link_layers("layers.link", &config.layers.link, &context)?,
            transports: registry.transports(key, urls, &context)?,
            context: context.clone(),
        };

        let (mut embedded, mut handoff) = (None, None);
        if let Some(place) = urls.iter().position(|url| url.scheme() == EMBEDDED) {
            // Neither end of this side link is what `status` reports on, and it has no cache of its own.
            let aside = || {
                let mut aside = context.clone().with(ResolveCache::new(Vec::new()));
                aside.monitor = Default::default();
                aside
            };
            let node_context = aside().with(context.resolves());
            let node = Node::new(setup.node_parts(node_context, &all_formats)?, None);
            embedded = Some((node, upstream.transports.get(&urls[place])?, urls[place].clone()));
            let alone = Upstream { urls: vec![urls[place].clone()], context: aside(), ..upstream.clone() };
            handoff = (place > 0).then(|| Dialler::new(alone)).transpose()?;
        }
        Ok(Self {
            companions: registry.companions("companions", &config.companions, &context)?,
            welcomes: upstream.welcomes.clone(),
            dialler: Dialler::new(upstream).map_err(|error| setup.mistake("upstream.tokens", error))?,
            warms_up: handoff.is_none(),
            identity,
            layers,
            handoff,
            embedded,
        })
    }

    /// The same watchdog for a command that does one thing and ends: no companions, and no warming up.
    pub fn alone(self) -> Self {
        Self { companions: Vec::new(), warms_up: false, ..self }
    }

    /// Starts the embedded node, the link and the companions.
    pub async fn start(self) -> Result<(RunningWatchdog, Dispatcher)> {
        let running = RunningWatchdog::start(self.identity, &self.dialler, self.embedded, self.welcomes).await?;
        running.embedded.iter().filter(|_| self.warms_up).for_each(|node| node.start_engines());
        let mut upstream = self.layers.over(self.dialler);
        if let Some(local) = self.handoff {
            upstream = handoff::to_embedded(upstream, local);
        }
        let dispatcher = Dispatcher::new(self.layers.around(upstream), running.context.clone());
        for (name, companion) in self.companions {
            let dispatcher = dispatcher.clone();
            running.context.tasks.spawn(async move {
                if let Err(error) = companion.run(dispatcher).await {
                    warn!("{name} has stopped: {error:#}");
                }
            });
        }
        Ok((running, dispatcher))
    }

    /// Starts the embedded node only, and leaves the dialling to the caller.
    pub async fn start_undialled(self) -> Result<(RunningWatchdog, Dialler)> {
        Ok((RunningWatchdog::start(self.identity, &self.dialler, self.embedded, self.welcomes).await?, self.dialler))
    }
}

/// What has to be stopped and saved when a watchdog ends.
pub struct RunningWatchdog {
    context: Context,
    embedded: Option<Arc<Node>>,
    welcomes: Arc<dyn Cache>,
}

impl RunningWatchdog {
    async fn start(
        identity: Identity,
        dialler: &Dialler,
        embedded: Option<(Arc<Node>, Arc<dyn Transport>, Endpoint)>,
        welcomes: Arc<dyn Cache>,
    ) -> Result<Self> {
        let context = dialler.context().clone();
        identity.save(&context.tasks);
        if let Some((node, transport, endpoint)) = &embedded {
            tokio::spawn(node.clone().serve(transport.listen(endpoint).await?));
        }
        Ok(Self { context, embedded: embedded.map(|(node, ..)| node), welcomes })
    }

    /// Answers the waiting callers, closes the link, and saves the caches.
    pub async fn stop(self) {
        self.context.shutdown.cancel();
        self.context.tasks.close();
        tokio::time::timeout(GRACE, self.context.tasks.wait()).await.ok();
        let stop_engines = futures_util::future::OptionFuture::from(self.embedded.as_deref().map(Node::stop_engines));
        let resolves = self.context.resolves();
        tokio::join!(resolves.flush(), self.welcomes.flush(), stop_engines);
    }
}
