//! Building the plugins that config names. Each `key` is where the names came from, for errors.

use super::plugin::{Kind, Plugin};
use super::{BoxLayer, Build, BuildCache, Entry, Registry};
use crate::cache::{Cache, CacheSpec};
use crate::codec::Formats;
use crate::config::{Digest, Endpoint, Files, Name};
use crate::context::Context;
use crate::dispatcher::{Action, Companion};
use crate::extension::Extensions;
use crate::request::Resolver;
use crate::router::SessionLayer;
use crate::transport::Transports;
use crate::upgrade::{Upgrade, Upgrader};
use anyhow::{Context as _, Result};
use std::collections::BTreeSet;
use std::sync::Arc;

/// Request layers, built and ready to wrap a service.
pub struct Layers(Vec<BoxLayer<Resolver, Resolver>>);

impl Layers {
    /// `inner` with the layers around it.
    pub fn around(&self, inner: Resolver) -> Resolver {
        fold(&self.0, inner)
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
            for format in self.build::<Formats>(entry, context)? {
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
            built.0.push((entry.plugin.schemes, self.build(entry, context)?));
        }
        Ok(built)
    }

    /// The cache called `name`.
    pub fn cache_named(&self, key: &str, name: &Name, spec: CacheSpec) -> Result<Arc<dyn Cache>> {
        self.find_one(Kind::Cache, key, name)?.builder::<BuildCache>()?(&self.settings, spec)
    }

    /// The request layers called `names`, outermost first. Only a watchdog has sessions for the last to wrap.
    pub fn request_layers(&self, key: &str, names: &[Name], has_sessions: bool, context: &Context) -> Result<Layers> {
        let mut entries = self.find(Kind::RequestLayer, key, names)?;
        entries.pop_if(|entry| has_sessions && entry.wraps_sessions());
        if let Some(misplaced) = entries.iter().find(|entry| entry.wraps_sessions()) {
            let problem = format!("`{}` can only come last in layers.request", misplaced.plugin.name);
            return Err(self.settings.mistake(key, problem));
        }
        entries.iter().map(|entry| self.build(entry, context)).collect::<Result<_>>().map(Layers)
    }

    /// The last of the request layers called `names`, with its plugin, if that one wraps sessions.
    pub fn last_layer(&self, key: &str, names: &[Name], context: &Context) -> Result<Option<(&Plugin, SessionLayer)>> {
        let last = self.find(Kind::RequestLayer, key, names)?.pop().filter(|entry| entry.wraps_sessions());
        last.map(|entry| Ok((&entry.plugin, self.build(entry, context)?))).transpose()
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

    /// The actions called `names`.
    pub fn actions(&self, key: &str, names: &[Name], context: &Context) -> Result<Named<Arc<dyn Action>>> {
        self.named(Kind::Action, key, names, context)
    }

    /// The companions called `names`.
    pub fn companions(&self, key: &str, names: &[Name], context: &Context) -> Result<Named<Arc<dyn Companion>>> {
        self.named(Kind::Companion, key, names, context)
    }

    /// `digest` with the options of every plugin of these `kinds`, and the files that those name.
    pub fn digest_options(&self, digest: Digest, kinds: &[Kind]) -> Digest {
        let plugins = self.plugins().filter(|plugin| kinds.contains(&plugin.kind));
        plugins.fold(digest, |digest, plugin| digest.with_key(&self.settings, &plugin.key(), Files::All))
    }

    fn build<T: 'static>(&self, entry: &Entry, context: &Context) -> Result<T> {
        entry.builder::<Build<T>>()?(&self.settings, context)
    }

    pub(crate) fn named<T: 'static>(
        &self,
        kind: Kind,
        key: &str,
        names: &[Name],
        context: &Context,
    ) -> Result<Named<T>> {
        self.find(kind, key, names)?.iter().map(|entry| Ok((entry.plugin.name, self.build(entry, context)?))).collect()
    }

    fn find(&self, kind: Kind, key: &str, names: &[Name]) -> Result<Vec<&Entry>> {
        self.check_distinct(key, names)?;
        names.iter().map(|name| self.find_one(kind, key, name)).collect()
    }

    fn find_one(&self, kind: Kind, key: &str, name: &str) -> Result<&Entry> {
        let unknown = || self.unknown(key, kind, name, self.of_kind(kind).map(|entry| entry.plugin.name));
        self.of_kind(kind).find(|entry| entry.plugin.name == name).ok_or_else(unknown)
    }

    pub(super) fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.plugin.kind == kind)
    }

    /// Checks that none of `names` is listed twice.
    pub fn check_distinct(&self, key: &str, names: &[Name]) -> Result<()> {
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
    pub(super) fn builder<B: 'static>(&self) -> Result<&B> {
        self.build.downcast_ref().with_context(|| format!("`{}` is another kind of plugin", self.plugin.name))
    }

    fn wraps_sessions(&self) -> bool {
        self.build.is::<Build<SessionLayer>>()
    }
}
