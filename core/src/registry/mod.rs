//! Maps the names in config to plugins.

mod build;

pub use build::{Extensions, Format, Formats, Layers, Transports};

use crate::config::Settings;
use crate::doctor::{Finding, Inspection, Step};
use crate::extension::Prototype;
use crate::{Answer, Cache, Codec, Companion, Connection, Context, Dialler, Engine, Extension, Handler, Request};
use crate::{CacheSpec, Resolver, Result, Transport, Upgrade, Upgrader};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::any::Any;
use std::fmt;
use std::sync::Arc;
use tower::{BoxError, Layer, Service};

/// The plugins that config can name.
///
/// Each method adds one: its name, a one-line summary, and a function that builds it from its options. Those
/// come from `[plugins.<name>]`, as any type that is `Deserialize` and `Serialize`: give it
/// `#[serde(default, deny_unknown_fields)]`, or use [`NoOptions`](crate::config::NoOptions).
/// Building starts nothing and changes no file, since `meshdog check` builds too.
///
/// A second plugin of the same kind and name replaces the first.
pub struct Registry {
    settings: Settings,
    entries: Vec<Entry>,
    checks: Vec<Step>,
    installers: Vec<Step>,
}

/// The kinds of plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A [`Codec`].
    Codec,
    /// A [`Transport`].
    Transport,
    /// A [`Cache`].
    Cache,
    /// A layer around a [`Resolver`], or around a [`Dialler`].
    RequestLayer,
    /// A layer around an [`Upgrader`].
    LinkLayer,
    /// An [`Extension`].
    Extension,
    /// An [`Engine`].
    Engine,
    /// A [`Companion`].
    Companion,
    /// A gateway.
    Gateway,
}

/// A registered plugin.
#[derive(Clone, Debug, Serialize)]
pub struct Plugin {
    /// What it is.
    pub kind: Kind,
    /// What config calls it.
    pub name: &'static str,
    /// What it does.
    pub summary: &'static str,
    /// The URL schemes of a transport.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub schemes: &'static [&'static str],
    #[serde(skip)]
    read_options: fn(&OptionsTable) -> Result<serde_json::Value>,
}

/// A plugin's options. See [`Registry`].
pub trait Options: DeserializeOwned + Serialize + 'static {}

impl<T: DeserializeOwned + Serialize + 'static> Options for T {}

/// A service that a layer may return: any that can be cloned and sent between threads.
pub trait Layered<In, Out>:
    Service<In, Response = Out, Error: Into<BoxError>, Future: Send> + Clone + Send + Sync + 'static
{
}

impl<In, Out, S> Layered<In, Out> for S where
    S: Service<In, Response = Out, Error: Into<BoxError>, Future: Send> + Clone + Send + Sync + 'static
{
}

struct Entry {
    plugin: Plugin,
    /// A `Build<T>`, or for a cache a `BuildCache`.
    build: Box<dyn Any>,
}

type Build<T> = Box<dyn Fn(&Context) -> Result<T>>;
type BuildCache = Box<dyn Fn(CacheSpec) -> Result<Arc<dyn Cache>>>;
type BoxLayer<Inner, Outer> = Box<dyn Fn(Inner) -> Outer>;

impl Registry {
    /// An empty registry, whose plugins will read their options from `settings`.
    pub fn new(settings: Settings) -> Self {
        Self { settings, entries: Vec::new(), checks: Vec::new(), installers: Vec::new() }
    }

    /// Adds a wire format, for `upstream.accept_formats`. A node speaks every one that is registered.
    pub fn codec<O: Options, C: Codec>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, &Context) -> Result<C> + 'static,
    ) {
        self.codecs(name, summary, move |options, context| Ok(vec![(name.into(), build(options, context)?)]));
    }

    /// Adds a plugin that provides any number of wire formats, each with its name.
    pub fn codecs<O: Options, C: Codec>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, &Context) -> Result<Vec<(String, C)>> + 'static,
    ) {
        let format = move |(format, codec)| Format { name: format, plugin: name, codec: Arc::new(codec) };
        self.add(Kind::Codec, name, summary, build, move |all| all.into_iter().map(format).collect::<Vec<_>>());
    }

    /// Adds a transport for URLs with one of `schemes`.
    pub fn transport<O: Options, T: Transport>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        schemes: &'static [&'static str],
        build: impl Fn(O, &Context) -> Result<T> + 'static,
    ) {
        self.add(Kind::Transport, name, summary, build, |it| Arc::new(it) as Arc<dyn Transport>).schemes = schemes;
    }

    /// Adds a cache, for the keys of `[cache]`.
    pub fn cache<O: Options, C: Cache>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, CacheSpec) -> Result<C> + 'static,
    ) {
        let with_options = self.with_options(name);
        let build: BuildCache = Box::new(move |spec| Ok(Arc::new(with_options.build(|it| build(it, spec))?)));
        self.insert::<O>(Kind::Cache, name, summary, Box::new(build));
    }

    /// Adds a tower layer for `layers.request` and `layers.node`.
    pub fn request_layer<O: Options, L: Layer<Resolver, Service: Layered<Request, Answer>> + 'static>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, &Context) -> Result<L> + 'static,
    ) {
        self.add(Kind::RequestLayer, name, summary, build, box_layer::<Resolver, Request, Answer>);
    }

    /// Adds a tower layer that makes a request service out of sessions. It can only be last in `layers.request`.
    pub fn session_layer<O: Options, L: Layer<Dialler, Service: Layered<Request, Answer>> + 'static>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, &Context) -> Result<L> + 'static,
    ) {
        self.add(Kind::RequestLayer, name, summary, build, box_layer::<Dialler, Request, Answer>);
    }

    /// Adds a tower layer for `layers.link`.
    pub fn link_layer<O: Options, L: Layer<Upgrader, Service: Layered<Upgrade, Connection>> + 'static>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, &Context) -> Result<L> + 'static,
    ) {
        self.add(Kind::LinkLayer, name, summary, build, box_layer::<Upgrader, Upgrade, Connection>);
    }

    /// Adds an extension, for `protocol.extensions`.
    pub fn extension<O: Options, E: Extension + Clone>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, &Context) -> Result<E> + 'static,
    ) {
        self.add(Kind::Extension, name, summary, build, |it| Arc::new(it) as Arc<dyn Prototype>);
    }

    /// Adds an engine, for `node.engines`.
    pub fn engine<O: Options, E: Engine>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, &Context) -> Result<E> + 'static,
    ) {
        self.add(Kind::Engine, name, summary, build, |it| Arc::new(it) as Arc<dyn Engine>);
    }

    /// Adds a companion, for `companions`.
    pub fn companion<O: Options, C: Companion>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, &Context) -> Result<C> + 'static,
    ) {
        self.add(Kind::Companion, name, summary, build, |it| Arc::new(it) as Arc<dyn Companion>);
    }

    /// Adds a gateway, for `node.gateway`.
    pub fn gateway<O: Options, G: crate::video::Gateway>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, &Context) -> Result<G> + 'static,
    ) {
        self.add(Kind::Gateway, name, summary, build, |it| Arc::new(it) as Arc<dyn crate::video::Gateway>);
    }

    /// Adds the check that `meshdog doctor` makes of the plugin `name`.
    pub fn doctor<O: Options, F: Future<Output = Vec<Finding>> + 'static>(
        &mut self,
        name: &'static str,
        check: impl Fn(O, Inspection) -> F + Send + Sync + 'static,
    ) {
        self.checks.push(Step::new(name, check));
    }

    /// Adds what `meshdog install` does for the plugin `name`.
    pub fn installer<O: Options, F: Future<Output = Vec<Finding>> + 'static>(
        &mut self,
        name: &'static str,
        install: impl Fn(O, Inspection) -> F + Send + Sync + 'static,
    ) {
        self.installers.push(Step::new(name, install));
    }

    /// The checks of `meshdog doctor`.
    pub fn checks(&self) -> &[Step] {
        &self.checks
    }

    /// The steps of `meshdog install`.
    pub fn installers(&self) -> &[Step] {
        &self.installers
    }

    /// Every plugin, in the order of registration.
    pub fn plugins(&self) -> impl Iterator<Item = &Plugin> {
        self.entries.iter().map(|entry| &entry.plugin)
    }

    /// The options of `plugin` as they are set, without secrets.
    pub fn options(&self, plugin: &Plugin) -> Result<serde_json::Value> {
        (plugin.read_options)(&self.with_options(plugin.name))
    }

    /// The settings that the plugins read.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    fn add<O: Options, Built, Boxed: 'static>(
        &mut self,
        kind: Kind,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, &Context) -> Result<Built> + 'static,
        into_box: impl Fn(Built) -> Boxed + 'static,
    ) -> &mut Plugin {
        let with_options = self.with_options(name);
        let build: Build<Boxed> = Box::new(move |context| with_options.build(|it| build(it, context)).map(&into_box));
        self.insert::<O>(kind, name, summary, Box::new(build))
    }

    fn insert<O: Options>(
        &mut self,
        kind: Kind,
        name: &'static str,
        summary: &'static str,
        build: Box<dyn Any>,
    ) -> &mut Plugin {
        let read_options = |table: &OptionsTable| table.build(|options: O| Ok(serde_json::to_value(options)?));
        self.entries.retain(|entry| (entry.plugin.kind, entry.plugin.name) != (kind, name));
        let plugin = Plugin { kind, name, summary, schemes: &[], read_options };
        &mut self.entries.push_mut(Entry { plugin, build }).plugin
    }

    fn with_options(&self, name: &str) -> OptionsTable {
        OptionsTable { settings: self.settings.clone(), key: format!("plugins.{name}") }
    }
}

/// Where one plugin's options are.
struct OptionsTable {
    settings: Settings,
    key: String,
}

impl OptionsTable {
    fn build<O: Options, T>(&self, build: impl FnOnce(O) -> Result<T>) -> Result<T> {
        build(self.settings.section(&self.key)?).map_err(|error| self.settings.mistake(&self.key, format!("{error:#}")))
    }
}

fn box_layer<Inner, In: Send + 'static, Out: 'static>(
    layer: impl Layer<Inner, Service: Layered<In, Out>> + 'static,
) -> BoxLayer<Inner, Handler<In, Out>> {
    Box::new(move |inner| Handler::new(layer.layer(inner)))
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Codec => "codec",
            Self::Transport => "transport",
            Self::Cache => "cache",
            Self::RequestLayer => "request layer",
            Self::LinkLayer => "link layer",
            Self::Extension => "extension",
            Self::Engine => "engine",
            Self::Companion => "companion",
            Self::Gateway => "gateway",
        })
    }
}
