//! The keys of config.toml, and their defaults.

use crate::logs::LogConfig;
use meshdog_core::config::{Digest, List, Name, Secret, Settings, Span, UserPath};
use meshdog_core::registry::{Kind, Plugin};
use meshdog_core::session::node::Limits;
use meshdog_core::session::watchdog::Heartbeat;
use meshdog_core::video::{Policy, Rules};
use meshdog_core::{Endpoint, Registry, Result, Role};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;

/// Everything but the plugins' own options. The file `config.toml` describes each key.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[expect(missing_docs, reason = "config.toml describes each key")]
pub struct Config {
    pub state_dir: UserPath,
    pub data_dir: UserPath,
    pub companions: List<Name>,
    pub pipe: PipeConfig,
    pub upstream: UpstreamConfig,
    pub policy: Policy,
    pub layers: LayersConfig,
    pub cache: CacheConfig,
    pub protocol: ProtocolConfig,
    pub log: LogConfig,
    pub node: NodeConfig,
    pub rules: Rules,
    #[serde(skip_serializing)]
    plugins: BTreeMap<String, serde::de::IgnoredAny>,
    /// The loaders that provide anything.
    #[serde(skip)]
    loaders: Vec<&'static str>,
    #[serde(skip)]
    pub(super) load_error: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PipeConfig {
    path: Option<UserPath>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct UpstreamConfig {
    pub urls: List<Endpoint>,
    pub accept_formats: List<Name>,
    pub tokens: BTreeMap<Endpoint, Secret>,
    pub heartbeat: Heartbeat,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LayersConfig {
    pub request: List<Name>,
    pub link: List<Name>,
    pub node: List<Name>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CacheConfig {
    pub resolves: Name,
    pub welcomes: Name,
    pub node: Name,
    pub private: Name,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProtocolConfig {
    pub extensions: List<Name>,
    pub actions: List<Name>,
    pub features: List<String>,
    pub subprotocols: List<String>,
    pub hello: Map<String, Value>,
    pub layouts: BTreeMap<String, List<String>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NodeConfig {
    pub listen: List<Endpoint>,
    pub public_url: Option<Endpoint>,
    pub engines: List<Name>,
    pub gateway: Name,
    pub name: String,
    pub formats: Option<List<Name>>,
    #[serde(deserialize_with = "Secret::token_lists")]
    pub tokens: List<Secret>,
    pub open_to_anyone: bool,
    pub trusted_proxies: List<String>,
    pub admin: Option<SocketAddr>,
    pub drain: Span,
    pub limits: Limits,
}

impl Config {
    pub(super) fn read(settings: &Settings) -> Result<Self> {
        let mut config: Self = settings.read()?;
        config.pipe.path = Some(UserPath(config.pipe_path()));
        let lists = [
            ("upstream.urls", config.upstream.urls.len(), "`embedded:` needs no other machine"),
            ("upstream.accept_formats", config.upstream.accept_formats.len(), "every node speaks `json`"),
            ("node.listen", config.node.listen.len(), "the default is ws://127.0.0.1:7420/mesh"),
            ("node.engines", config.node.engines.len(), "the default is direct and ytdlp"),
        ];
        match lists.into_iter().find(|&(_, length, _)| length == 0) {
            Some((key, _, hint)) => Err(settings.mistake(key, format!("list at least one; {hint}"))),
            None => Ok(config),
        }
    }

    /// Adds each plugin that is [switched on](Registry::switch_on) to the lists that do not have it.
    pub(super) fn switch_on(&mut self, registry: &Registry) {
        self.loaders = registry.plugins().filter_map(|plugin| plugin.loader).collect();
        // In reverse, so that plugins which go to one place end up in their own order.
        for plugin in Vec::from_iter(registry.plugins()).into_iter().rev() {
            let Some(after) = plugin.switched_on_after else { continue };
            let name = Name::from(plugin.name);
            for List(list) in self.lists_of(plugin.kind).into_iter().filter(|list| !list.contains(&name)) {
                let predecessor = list.iter().rposition(|listed| after.contains(&&**listed));
                list.insert(predecessor.map_or(0, |place| place + 1), name.clone());
            }
        }
    }

    fn lists_of(&mut self, kind: Kind) -> Vec<&mut List<Name>> {
        match kind {
            Kind::Codec => vec![&mut self.upstream.accept_formats],
            Kind::RequestLayer => vec![&mut self.layers.request, &mut self.layers.node],
            Kind::LinkLayer => vec![&mut self.layers.link],
            Kind::Extension => vec![&mut self.protocol.extensions],
            Kind::Action => vec![&mut self.protocol.actions],
            Kind::Engine => vec![&mut self.node.engines],
            Kind::Companion => vec![&mut self.companions],
            Kind::Transport | Kind::Cache | Kind::Gateway | Kind::Loader => Vec::new(),
        }
    }

    /// Whether any key names `plugin`. A codec is named by its formats, which only building it tells.
    pub fn names(&self, plugin: &Plugin) -> bool {
        let name = Name::from(plugin.name);
        let of_rules = self.rules.all().iter().flat_map(|rule| rule.upstream.as_deref()).flatten();
        let mut urls = self.upstream.urls.iter().chain(self.node.listen.iter()).chain(of_rules);
        match plugin.kind {
            Kind::Codec => self.upstream.accept_formats.contains(&name),
            Kind::Transport => urls.any(|url| plugin.schemes.contains(&url.scheme())),
            Kind::Cache => [&self.cache.resolves, &self.cache.welcomes, &self.cache.node].contains(&&name),
            Kind::RequestLayer => self.layers.request.contains(&name) || self.layers.node.contains(&name),
            Kind::LinkLayer => self.layers.link.contains(&name),
            Kind::Extension => self.protocol.extensions.contains(&name),
            Kind::Action => self.protocol.actions.contains(&name),
            Kind::Engine => self.node.engines.contains(&name),
            Kind::Gateway => self.node.gateway == name,
            Kind::Companion => self.companions.contains(&name),
            Kind::Loader => self.loaders.contains(&plugin.name),
        }
    }

    /// Where the watchdog's pipe is.
    pub fn pipe_path(&self) -> PathBuf {
        self.pipe.path.as_ref().map_or_else(|| meshdog_wrapper::paths::pipe(&self.state_dir), |path| path.0.clone())
    }

    /// The pipe on which the process in `role` answers meshdog's own commands.
    pub(crate) fn pipe_of(&self, role: Role) -> PathBuf {
        if role == Role::Watchdog {
            return self.pipe_path();
        }
        // Several nodes may share a state folder, but not a port. A service has no runtime folder.
        let digest = self.node.listen.iter().fold(Digest::default(), |digest, url| digest.with(url.to_string()));
        match cfg!(windows) {
            true => format!(r"\\.\pipe\meshdog.node.{:x}", digest.with(self.state_dir.display().to_string()).finish())
                .into(),
            false => self.state_dir.join(format!("node-{:08x}.sock", digest.finish() as u32)),
        }
    }
}

impl NodeConfig {
    /// The URL that members dial, if the config shows it.
    pub fn member_url(&self) -> Option<&Endpoint> {
        let is_specific = |endpoint: &&Endpoint| {
            let url = endpoint.url();
            url.port() != Some(0) && !matches!(url.host_str(), Some("0.0.0.0" | "[::]"))
        };
        self.public_url.as_ref().or_else(|| self.listen.iter().find(is_specific))
    }
}

fn endpoint(url: &str) -> List<Endpoint> {
    List(url.parse().into_iter().collect())
}

impl Default for Config {
    fn default() -> Self {
        Self {
            state_dir: UserPath(meshdog_wrapper::paths::state_dir()),
            data_dir: UserPath(meshdog_wrapper::paths::data_dir()),
            companions: ["vrchat"].into(),
            pipe: PipeConfig::default(),
            upstream: UpstreamConfig::default(),
            policy: Policy::default(),
            layers: LayersConfig::default(),
            cache: CacheConfig::default(),
            protocol: ProtocolConfig::default(),
            log: LogConfig::default(),
            node: NodeConfig::default(),
            rules: Rules::default(),
            plugins: BTreeMap::new(),
            loaders: Vec::new(),
            load_error: None,
        }
    }
}

impl Default for UpstreamConfig {
    fn default() -> Self {
        Self {
            urls: endpoint("embedded:"),
            accept_formats: ["msgpack", "json"].into(),
            tokens: BTreeMap::new(),
            heartbeat: Heartbeat::default(),
        }
    }
}

impl Default for LayersConfig {
    fn default() -> Self {
        Self {
            request: ["logging", "deadline", "playback", "cache", "coalesce", "retry", "reconnect"].into(),
            link: ["logging", "compression"].into(),
            // Sharing comes first here, so that no request slips between the end of a trip and a slow cache.
            node: ["logging", "deadline", "coalesce", "cache"].into(),
        }
    }
}

impl Default for CacheConfig {
    fn default() -> Self {
        Self { resolves: "file".into(), welcomes: "file".into(), node: "memory".into(), private: "memory".into() }
    }
}

impl Default for ProtocolConfig {
    fn default() -> Self {
        Self {
            extensions: ["resolve_cancel", "playback_feedback", "extra_fields"].into(),
            actions: List::default(),
            features: List::default(),
            subprotocols: List::default(),
            hello: Map::new(),
            layouts: BTreeMap::new(),
        }
    }
}

impl Default for NodeConfig {
    fn default() -> Self {
        Self {
            listen: endpoint("ws://127.0.0.1:7420/mesh"),
            public_url: None,
            engines: ["direct", "ytdlp"].into(),
            gateway: "gateway".into(),
            name: "meshdog".into(),
            formats: None,
            tokens: List::default(),
            open_to_anyone: false,
            trusted_proxies: List::default(),
            admin: None,
            drain: Span::secs(30),
            limits: Limits::default(),
        }
    }
}
