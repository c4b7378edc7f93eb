//! A config with its plugins, and the parts that both roles build from it.

use super::builtin;
use super::config::Config;
use http::HeaderName;
use meshdog_core::config::{Digest, Files, Name, Settings};
use meshdog_core::dispatcher::Actions;
use meshdog_core::fields::hello::{ACCEPT_FORMATS, CLIENT_ID};
use meshdog_core::fields::{FEATURES, WELCOME_HASH};
use meshdog_core::protocol::SUBPROTOCOLS;
use meshdog_core::registry::Kind;
use meshdog_core::session::Dialect;
use meshdog_core::session::node::{Access, Parts};
use meshdog_core::video::Engines;
use meshdog_core::{Action, Cache, CacheSpec, Contents, Context, Format, Layouts, Message, Registry, Result, Role};
use std::sync::Arc;

/// A config that has been read, and the plugins that it can name.
pub struct Setup {
    /// The config.
    pub config: Config,
    /// The plugins.
    pub registry: Registry,
}

/// What the config makes of the protocol, for either end of a link.
pub(super) struct Protocol {
    /// Every format that there is.
    pub formats: Vec<Format>,
    pub dialect: Dialect,
    pub actions: Vec<NamedAction>,
}

type NamedAction = (&'static str, Arc<dyn Action>);

impl Setup {
    /// Reads `settings`, with the built-in plugins and those that `register` adds.
    pub fn new(settings: Settings, register: impl FnOnce(&mut Registry)) -> Result<Self> {
        let mut registry = Registry::new(settings);
        registry.unguarded(builtin::register);
        register(&mut registry);
        Self::with_registry(registry)
    }

    /// Reads the settings of `registry`.
    pub fn with_registry(mut registry: Registry) -> Result<Self> {
        let mut config = Config::read(registry.settings())?;
        config.load_error = registry.load().err().map(|error| format!("{error:#}"));
        registry.check_options()?;
        config.switch_on(&registry);
        Ok(Self { config, registry })
    }

    /// Fails if a loader did. That waits until plugins are needed, so that a command which only calls the running
    /// watchdog works while a script has a mistake in it.
    pub(super) fn check_loaded(&self) -> Result<()> {
        self.config.load_error.clone().map_or(Ok(()), |error| Err(anyhow::Error::msg(error)))
    }

    /// The codec plugins whose formats the watchdog offers.
    pub fn codecs_offered(&self) -> Result<Vec<&'static str>> {
        self.check_loaded()?;
        let all = self.registry.all_formats(&self.context(Role::Watchdog))?;
        let offered =
            self.registry.pick_formats("upstream.accept_formats", &self.config.upstream.accept_formats, &all)?;
        Ok(offered.iter().map(|format| format.plugin).collect())
    }

    /// An error about the value at `key`, which says where that was set.
    pub(super) fn mistake(&self, key: &str, error: impl std::fmt::Display) -> anyhow::Error {
        self.registry.settings().mistake(key, format!("{error:#}"))
    }

    /// The context of a new process.
    pub(crate) fn context(&self, role: Role) -> Context {
        let Config { state_dir, data_dir, policy, .. } = &self.config;
        Context::new(role, state_dir.0.clone(), data_dir.0.clone()).with(policy.clone())
    }

    pub(super) fn cache(&self, key: &str, name: &Name, contents: Contents) -> Result<Arc<dyn Cache>> {
        self.registry.cache_named(key, name, CacheSpec { contents, state_dir: &self.config.state_dir })
    }

    pub(super) fn protocol(&self, context: &Context) -> Result<Protocol> {
        let formats = self.registry.all_formats(context)?;
        let actions = self.registry.actions("protocol.actions", &self.config.protocol.actions, context)?;
        Ok(Protocol { formats, dialect: self.dialect(&actions, context)?, actions })
    }

    /// A digest of all that both ends settle in a handshake.
    pub(super) fn handshake_digest(&self) -> Digest {
        let keys = ["protocol", "layers.link", "policy"].into_iter();
        let digest = keys.fold(Digest::default(), |it, key| it.with_key(self.registry.settings(), key, Files::All));
        // A loader may provide actions that no key lists.
        let digest = self.config.protocol.actions.iter().fold(digest, |digest, name| digest.with(&**name));
        self.registry.digest_options(digest, &[Kind::Codec, Kind::LinkLayer, Kind::Extension])
    }

    /// A node that admits this machine only, and serves `resolve` and the actions of `protocol`.
    pub(super) fn node_parts(
        &self,
        protocol: Protocol,
        resolve: NamedAction,
        engines: &Engines,
        context: &Context,
    ) -> Result<Parts> {
        let Self { config, registry } = self;
        let own_actions = protocol.actions.into_iter().filter(|(_, action)| action.served_by() == Role::Node);
        let link_layers = registry.plugins().filter(|plugin| plugin.kind == Kind::LinkLayer && config.names(plugin));
        let digest = self.handshake_digest().with_key(registry.settings(), "node.formats", Files::All);
        let described = engines.clone();
        Ok(Parts {
            name: config.node.name.clone(),
            access: Access::default(),
            limits: config.node.limits,
            upgrader: registry.link_layers("layers.link", &config.layers.link, context)?,
            link_features: link_layers.flat_map(|plugin| plugin.features).copied().collect(),
            formats: match &config.node.formats {
                Some(names) => registry.pick_formats("node.formats", names, &protocol.formats)?,
                None => protocol.formats,
            },
            dialect: protocol.dialect,
            handshake_digest: digest.finish(),
            actions: Actions { table: [resolve].into_iter().chain(own_actions).collect(), route: None },
            welcome: engines.welcome(),
            describe: Arc::new(move |welcome| described.describe(welcome)),
        })
    }

    fn dialect(&self, actions: &[NamedAction], context: &Context) -> Result<Dialect> {
        let protocol = &self.config.protocol;
        let mut hello = Message::default();
        let mut layouts = Layouts::default();
        for (field, value) in &protocol.hello {
            if ["action", WELCOME_HASH.name, CLIENT_ID.name, ACCEPT_FORMATS.name, FEATURES.name]
                .contains(&field.as_str())
            {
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
        for (_, action) in actions {
            action.layouts(&mut layouts).map_err(|error| self.mistake("protocol.actions", error))?;
        }
        let extensions = self.registry.extensions("protocol.extensions", &protocol.extensions, context)?;
        let features = protocol.features.0.clone();
        let dialect = Dialect { hello, features, subprotocols: self.subprotocols()?, layouts, extensions };
        dialect.check().map_err(|error| self.mistake("protocol.extensions", error))?;
        Ok(dialect)
    }

    fn subprotocols(&self) -> Result<Vec<String>> {
        let names = &self.config.protocol.subprotocols;
        for name in names.iter() {
            let problem = match name.as_str() {
                name if SUBPROTOCOLS.contains(&name) => "is always spoken; list only those that come before it",
                name if HeaderName::try_from(name).is_err() => "is not one word, such as whyknot-v4",
                _ => continue,
            };
            return Err(self.mistake("protocol.subprotocols", format!("`{name}` {problem}")));
        }
        Ok(names.0.clone())
    }
}
