//! Building the plugins that config names. Each `key` is where the names came from, for errors.

use super::{BoxLayer, Build, BuildCache, Entry, Kind, Registry};
use crate::config::Name;
use crate::extension::Prototype;
use crate::{Cache, CacheSpec, Codec, Companion, Context, Dialler, Endpoint, Engine, Resolver, Result, Transport};
use crate::{Upgrade, Upgrader};
use anyhow::Context as _;
use std::collections::BTreeSet;
use std::sync::Arc;

/// A wire format.
#[derive(Clone)]
pub struct Format {
    /// What it is called on the wire.
    pub name: String,
    /// The plugin that provides it.
    pub plugin: &'static str,
    /// Its codec.
    pub codec: Arc<dyn Codec>,
}

/// Wire formats, in order of preference.
pub type Formats = Vec<Format>;

/// The extensions that this end offers.
#[derive(Clone, Default)]
pub struct Extensions(pub(crate) Vec<(&'static str, Arc<dyn Prototype>)>);

/// The transports in use, each built once, so that one which dials and listens can connect the two.
#[derive(Clone, Default)]
pub struct Transports(Vec<(&'static [&'static str], Arc<dyn Transport>)>);

impl Transports {
    /// The transport for `endpoint`.
    pub fn get(&self, endpoint: &Endpoint) -> Result<Arc<dyn Transport>> {
        let found = self.0.iter().find(|(schemes, _)| schemes.contains(&endpoint.scheme()));
        Ok(found.with_context(|| format!("no transport was built for {endpoint}"))?.1.clone())
    }
}

/// Request layers, built and ready to wrap a service.
pub struct Layers {
    outermost_first: Vec<BoxLayer<Resolver, Resolver>>,
    over_sessions: Option<BoxLayer<Dialler, Resolver>>,
}

impl Layers {
    /// `inner` with the layers around it.
    pub fn around(&self, inner: Resolver) -> Resolver {
        fold(&self.outermost_first, inner)
    }

    /// The service that the layers wrap in a watchdog. Without a layer such as `reconnect`, it has one session.
    pub fn over(&self, dialler: Dialler) -> Resolver {
        match &self.over_sessions {
            Some(layer) => layer(dialler),
            None => dialler.connect_once(),
        }
    }
}

fn fold<S>(outermost_first: &[BoxLayer<S, S>], inner: S) -> S {
    outermost_first.iter().rev().fold(inner, |inner, layer| layer(inner))
}

impl Registry {
    /// Checks every table under `[plugins]`, whether or not its plugin is in use.
    pub fn check_options(&self) -> Result<()> {
        for table in self.settings.keys("plugins") {
            let mut named = self.plugins().filter(|plugin| plugin.name == table).peekable();
            if named.peek().is_none() {
                let names = self.plugins().map(|plugin| plugin.name);
                return Err(self.unknown(&format!("plugins.{table}"), "plugin", &table, names));
            }
            named.try_for_each(|plugin| self.options(plugin).map(drop))?;
        }
        Ok(())
    }

    /// Every format of every codec.
    pub fn all_formats(&self, context: &Context) -> Result<Formats> {
        let mut formats = Formats::new();
        for entry in self.of_kind(Kind::Codec) {
            for format in entry.build::<Formats>(context)? {
                if let Some(twin) = formats.iter().find(|other| other.name == format.name) {
                    let problem = format!("the format `{}` already comes from the plugin {}", twin.name, twin.plugin);
                    return Err(self.settings.mistake(&format!("plugins.{}", format.plugin), problem));
                }
                formats.push(format);
            }
        }
        Ok(formats)
    }

    /// The formats among `all` that `names` picks.
    pub fn pick_formats(&self, key: &str, names: &[Name], all: &Formats) -> Result<Formats> {
        self.check_distinct(key, names)?;
        let unknown = |name| self.unknown(key, "format", name, all.iter().map(|format| &*format.name));
        let find = |name| all.iter().find(|format| format.name == name).cloned().ok_or_else(|| unknown(name));
        names.iter().map(|name| find(&**name)).collect()
    }

    /// The transports that `endpoints` need.
    pub fn transports(&self, key: &str, endpoints: &[Endpoint], context: &Context) -> Result<Transports> {
        let mut built = Transports::default();
        for endpoint in endpoints {
            if built.get(endpoint).is_ok() {
                continue;
            }
            let schemes = self.plugins().flat_map(|plugin| plugin.schemes.iter().copied());
            let entry = self.entries.iter().rfind(|entry| entry.plugin.schemes.contains(&endpoint.scheme()));
            let entry = entry.ok_or_else(|| self.unknown(key, "scheme", endpoint.scheme(), schemes))?;
            built.0.push((entry.plugin.schemes, entry.build(context)?));
        }
        Ok(built)
    }

    /// The cache called `name`.
    pub fn cache_named(&self, key: &str, name: &Name, spec: CacheSpec) -> Result<Arc<dyn Cache>> {
        self.find_one(Kind::Cache, key, name)?.builder::<BuildCache>()?(spec)
    }

    /// The request layers called `names`, outermost first. Only a watchdog has sessions for the last to wrap.
    pub fn request_layers(&self, key: &str, names: &[Name], has_sessions: bool, context: &Context) -> Result<Layers> {
        let wraps_sessions = |entry: &Entry| entry.build.is::<Build<BoxLayer<Dialler, Resolver>>>();
        let mut entries = self.find(Kind::RequestLayer, key, names)?;
        let last = entries.pop_if(|entry| has_sessions && wraps_sessions(entry));
        if let Some(misplaced) = entries.iter().find(|entry| wraps_sessions(entry)) {
            let problem = format!("`{}` can only come last in layers.request", misplaced.plugin.name);
            return Err(self.settings.mistake(key, problem));
        }
        Ok(Layers {
            outermost_first: entries.iter().map(|entry| entry.build(context)).collect::<Result<_>>()?,
            over_sessions: last.map(|entry| entry.build(context)).transpose()?,
        })
    }

    /// The link layers called `names`, outermost first, around the transport.
    pub fn link_layers(&self, key: &str, names: &[Name], context: &Context) -> Result<Upgrader> {
        let (_, layers): (Vec<_>, Vec<_>) = self.named(Kind::LinkLayer, key, names, context)?.into_iter().unzip();
        Ok(fold(&layers, Upgrader::from_fn(Upgrade::complete)))
    }

    /// The extensions called `names`.
    pub fn extensions(&self, key: &str, names: &[Name], context: &Context) -> Result<Extensions> {
        self.named(Kind::Extension, key, names, context).map(Extensions)
    }

    /// The engines called `names`.
    pub fn engines(&self, key: &str, names: &[Name], context: &Context) -> Result<Named<Arc<dyn Engine>>> {
        self.named(Kind::Engine, key, names, context)
    }

    /// The companions called `names`.
    pub fn companions(&self, key: &str, names: &[Name], context: &Context) -> Result<Named<Arc<dyn Companion>>> {
        self.named(Kind::Companion, key, names, context)
    }

    fn named<T: 'static>(&self, kind: Kind, key: &str, names: &[Name], context: &Context) -> Result<Named<T>> {
        self.find(kind, key, names)?.iter().map(|entry| Ok((entry.plugin.name, entry.build(context)?))).collect()
    }

    fn find(&self, kind: Kind, key: &str, names: &[Name]) -> Result<Vec<&Entry>> {
        self.check_distinct(key, names)?;
        names.iter().map(|name| self.find_one(kind, key, name)).collect()
    }

    fn find_one(&self, kind: Kind, key: &str, name: &str) -> Result<&Entry> {
        let unknown = || self.unknown(key, kind, name, self.of_kind(kind).map(|entry| entry.plugin.name));
        self.of_kind(kind).find(|entry| entry.plugin.name == name).ok_or_else(unknown)
    }

    fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.plugin.kind == kind)
    }

    fn check_distinct(&self, key: &str, names: &[Name]) -> Result<()> {
        let mut seen = BTreeSet::new();
        let repeated = names.iter().find(|name| !seen.insert(*name));
        repeated.map_or(Ok(()), |name| Err(self.settings.mistake(key, format!("`{name}` is listed twice"))))
    }

    fn unknown<'a>(
        &self,
        key: &str,
        what: impl std::fmt::Display,
        name: &str,
        choices: impl Iterator<Item = &'a str>,
    ) -> anyhow::Error {
        let choices = Vec::from_iter(choices.collect::<BTreeSet<_>>()).join(", ");
        self.settings.mistake(key, format!("unknown {what} `{name}`; the choices are {choices}"))
    }
}

type Named<T> = Vec<(&'static str, T)>;

impl Entry {
    fn builder<B: 'static>(&self) -> Result<&B> {
        self.build.downcast_ref().with_context(|| format!("`{}` is another kind of plugin", self.plugin.name))
    }

    fn build<T: 'static>(&self, context: &Context) -> Result<T> {
        self.builder::<Build<T>>()?(context)
    }
}
