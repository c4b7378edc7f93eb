//! Turns config into a watchdog or a node. Composing checks everything and starts nothing.

mod builtin;
mod config;
mod handoff;
mod identity;
mod node;
mod watchdog;

pub use config::Config;
pub use node::{NodeStack, RunningNode};
pub use watchdog::{RunningWatchdog, WatchdogStack};

use meshdog_core::config::{Name, Settings, Span};
use meshdog_core::node::{Access, Limits, Parts};
use meshdog_core::registry::Formats;
use meshdog_core::video::ResolveCache;
use meshdog_core::{Cache, CacheSpec, Contents, Context, Dialect, Layouts, Message, Registry, Result, Role};
use meshdog_core::{
    Endpoint,
    doctor::{Finding, Inspection, Step},
    monitor::LinkInfo,
};
use std::sync::Arc;

/// A config that has been read, and the plugins that it can name.
pub struct Setup {
    /// The config.
    pub config: Config,
    /// The plugins.
    pub registry: Registry,
}

impl Setup {
    /// Reads `settings`, with the built-in plugins and those that `register` adds.
    pub fn new(settings: Settings, register: impl FnOnce(&mut Registry)) -> Result<Self> {
        let config = Config::read(&settings)?;
        let mut registry = Registry::new(settings);
        builtin::register(&mut registry);
        register(&mut registry);
        registry.check_options()?;
        Ok(Self { config, registry })
    }

    /// The codec plugins whose formats the watchdog offers.
    pub fn codecs_offered(&self) -> Result<Vec<&'static str>> {
        let all = self.registry.all_formats(&self.context(Role::Watchdog, "", ResolveCache::new(Vec::new())))?;
        let offered =
            self.registry.pick_formats("upstream.accept_formats", &self.config.upstream.accept_formats, &all)?;
        Ok(offered.iter().map(|format| format.plugin).collect())
    }

    /// Dials `url` as the watchdog would, and says what was agreed.
    pub async fn reach(&self, url: &Endpoint) -> Result<LinkInfo> {
        let stack = WatchdogStack::dialling(self, "upstream.urls", std::slice::from_ref(url))?;
        let (running, dialler) = stack.start_undialled().await?;
        let link = dialler.dial(0).await.map(|session| session.info());
        running.stop().await;
        link
    }

    /// Checks that a watchdog can be built from the config.
    pub fn check_watchdog(&self) -> Result<()> {
        WatchdogStack::compose(self).map(drop)
    }

    /// Runs a plugin's part in `doctor` or `install`. `is_running` says whether a watchdog is.
    pub async fn run_step(&self, step: &Step, is_running: bool) -> Vec<Finding> {
        let Config { upstream, node, companions, .. } = &self.config;
        let name = Name::from(step.plugin);
        let has_node = upstream.urls.iter().any(|url| url.scheme() == meshdog_transport_embedded::SCHEME);
        let inspection = Inspection {
            context: self.context(Role::Watchdog, "", ResolveCache::new(Vec::new())),
            is_in_use: companions.contains(&name) || has_node && node.engines.contains(&name),
            pipe: self.config.pipe_path(),
            is_running,
        };
        step.run(self.registry.settings(), inspection).await
    }

    /// An error about the value at `key`, which says where that was set.
    fn mistake(&self, key: &str, error: impl std::fmt::Display) -> anyhow::Error {
        self.registry.settings().mistake(key, format!("{error:#}"))
    }

    fn context(&self, role: Role, client_id: &str, resolves: ResolveCache) -> Context {
        let context = Context::new(role, self.config.state_dir.0.clone(), self.config.data_dir.0.clone());
        context.with(self.config.policy.clone()).with(meshdog_core::context::ClientId(client_id.into())).with(resolves)
    }

    fn cache(&self, key: &str, name: &Name, contents: Contents) -> Result<Arc<dyn Cache>> {
        self.registry.cache_named(key, name, CacheSpec { contents, state_dir: &self.config.state_dir })
    }

    /// The cache `name` and, if other machines read that, one for the URLs that play only from this machine.
    fn resolve_caches(&self, key: &str, name: &Name, contents: Contents) -> Result<Vec<Arc<dyn Cache>>> {
        let cache = self.cache(key, name, contents)?;
        let private = cache.is_shared().then(|| self.cache(key, &"memory".into(), contents)).transpose()?;
        Ok([cache].into_iter().chain(private).collect())
    }

    fn dialect(&self, context: &Context) -> Result<Dialect> {
        let protocol = &self.config.protocol;
        let (mut hello, mut layouts) = (Message::default(), Layouts::default());
        for (field, value) in &protocol.hello {
            if ["action", "welcome_hash", "client_id", "accept_formats", "features"].contains(&field.as_str()) {
                return Err(self.mistake(&format!("protocol.hello.{field}"), "meshdog sets this field itself"));
            }
            hello.set(field, value);
        }
        for (action, fields) in &protocol.layouts {
            let after_action = fields.strip_prefix(&["action".to_owned()]).unwrap_or(fields);
            layouts
                .add(action, after_action)
                .map_err(|error| self.mistake(&format!("protocol.layouts.{action}"), error))?;
        }
        let extensions = self.registry.extensions("protocol.extensions", &protocol.extensions, context)?;
        let dialect = Dialect { hello, features: protocol.features.0.clone(), layouts, extensions };
        dialect.check().map_err(|error| self.mistake("protocol.extensions", error))?;
        Ok(dialect)
    }

    /// The node as it is when embedded: it admits this machine only, and never tires of its watchdog's silence.
    fn node_parts(&self, context: Context, all_formats: &Formats) -> Result<Parts> {
        let (registry, node, link_layers) = (&self.registry, &self.config.node, &self.config.layers.link);
        Ok(Parts {
            name: node.name.clone(),
            access: Access::default(),
            limits: Limits { idle: Span::LONGEST, ..Limits::default() },
            upgrader: registry.link_layers("layers.link", link_layers, &context)?,
            compresses: link_layers.contains(&"compression".into()),
            formats: match &node.formats {
                Some(names) => registry.pick_formats("node.formats", names, all_formats)?,
                None => all_formats.clone(),
            },
            dialect: self.dialect(&context)?,
            engines: registry.engines("node.engines", &node.engines, &context)?,
            context,
        })
    }
}
