//! Maps the names in config to plugins.

mod build;
mod guarded;
mod loader;
mod plugin;

pub use build::Layers;
pub use plugin::{Kind, Plugin};

use crate::cache::{Cache, CacheSpec};
use crate::codec::{Codec, Format};
use crate::config::{Settings, schema};
use crate::context::Context;
use crate::dispatcher::{Action, Companion};
use crate::doctor::{Finding, Inspection, Step};
use crate::extension::{Extension, Prototype};
use crate::panics::guard;
use crate::request::{Answer, Request, Resolver};
use crate::session::watchdog::dialler::Dialler;
use crate::transport::{Connection, Transport};
use crate::upgrade::{Upgrade, Upgrader};
use anyhow::Result;
use guarded::{Guarded, box_layer};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::any::Any;
use std::sync::Arc;
use tower::{BoxError, Layer, Service};

/// The plugins that config can name.
///
/// Each method adds one: its name, a one-line summary, and a function that builds it from its options. Those
/// come from `[plugins.<name>]`, as any type that is `Deserialize` and `Serialize`: give it
/// `#[serde(default, deny_unknown_fields)]`, or use [`NoOptions`](crate::config::NoOptions).
/// Building starts nothing and changes no file, since `meshdog check` builds too, and so does each reload.
///
/// A second plugin of the same kind and name replaces the first. A plugin's panic is logged with its name, and
/// costs at most the call that caused it.
#[derive(Clone)]
pub struct Registry {
    settings: Settings,
    entries: Vec<Entry>,
    checks: Vec<Step>,
    installers: Vec<Step>,
    /// False within [`unguarded`](Self::unguarded).
    guards: bool,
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

#[derive(Clone)]
struct Entry {
    plugin: Plugin,
    /// A `Build<T>`, or for a cache a `BuildCache`.
    build: Arc<dyn Any + Send + Sync>,
}

type Build<T> = Box<dyn Fn(&Settings, &Context) -> Result<T> + Send + Sync>;
type BuildCache = Box<dyn Fn(&Settings, CacheSpec) -> Result<Arc<dyn Cache>> + Send + Sync>;
type BoxLayer<Inner, Outer> = Arc<dyn Fn(Inner) -> Outer + Send + Sync>;

impl Registry {
    /// An empty registry, whose plugins will read their options from `settings`.
    pub fn new(settings: Settings) -> Self {
        Self { settings, entries: Vec::new(), checks: Vec::new(), installers: Vec::new(), guards: true }
    }

    /// The same plugins, which will read their options from `settings`.
    pub fn with_settings(&self, settings: Settings) -> Self {
        Self { settings, ..self.clone() }
    }

    /// Adds a wire format, for `upstream.accept_formats`. A node speaks every one that is registered.
    pub fn codec<O: Options, C: Codec>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, &Context) -> Result<C> + Send + Sync + 'static,
    ) {
        self.codecs(name, summary, move |options, context| Ok(vec![(name.into(), build(options, context)?)]));
    }

    /// Adds a plugin that provides any number of wire formats, each with its name.
    pub fn codecs<O: Options, C: Codec>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, &Context) -> Result<Vec<(String, C)>> + Send + Sync + 'static,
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
        build: impl Fn(O, &Context) -> Result<T> + Send + Sync + 'static,
    ) {
        let guards = self.guards;
        let into_box = move |inner| -> Arc<dyn Transport> {
            if guards { Arc::new(Guarded { name, inner }) } else { Arc::new(inner) }
        };
        self.add(Kind::Transport, name, summary, build, into_box).schemes = schemes;
    }

    /// Adds a cache, for the keys of `[cache]`.
    pub fn cache<O: Options, C: Cache>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, CacheSpec) -> Result<C> + Send + Sync + 'static,
    ) {
        let guards = self.guards;
        let build: BuildCache = Box::new(move |settings, spec| {
            let inner = with_options(settings, name, |it| build(it, spec))?;
            Ok(if guards { Arc::new(Guarded { name, inner }) } else { Arc::new(inner) })
        });
        self.insert::<O>(Kind::Cache, name, summary, Arc::new(build));
    }

    /// Adds a tower layer for `layers.request` and `layers.node`.
    pub fn request_layer<O: Options, L: Layer<Resolver, Service: Layered<Request, Answer>> + Send + Sync + 'static>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, &Context) -> Result<L> + Send + Sync + 'static,
    ) {
        self.add(
            Kind::RequestLayer,
            name,
            summary,
            build,
            box_layer::<Resolver, Request, Answer, L>(name, self.guards),
        );
    }

    /// Adds a tower layer that makes a request service out of sessions. It can only be last in `layers.request`.
    pub fn session_layer<O: Options, L: Layer<Dialler, Service: Layered<Request, Answer>> + Send + Sync + 'static>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, &Context) -> Result<L> + Send + Sync + 'static,
    ) {
        self.add(Kind::RequestLayer, name, summary, build, box_layer::<Dialler, Request, Answer, L>(name, self.guards));
    }

    /// Adds a tower layer for `layers.link`.
    pub fn link_layer<O: Options, L: Layer<Upgrader, Service: Layered<Upgrade, Connection>> + Send + Sync + 'static>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, &Context) -> Result<L> + Send + Sync + 'static,
    ) {
        self.add(
            Kind::LinkLayer,
            name,
            summary,
            build,
            box_layer::<Upgrader, Upgrade, Connection, L>(name, self.guards),
        );
    }

    /// Has a node's welcome list `features` while it uses the link layer `name`.
    pub fn link_features(&mut self, name: &str, features: &'static [&'static str]) {
        let named = self.entries.iter_mut().filter(|it| it.plugin.kind == Kind::LinkLayer && it.plugin.name == name);
        named.for_each(|entry| entry.plugin.features = features);
    }

    /// Adds an extension, for `protocol.extensions`.
    pub fn extension<O: Options, E: Extension + Clone>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, &Context) -> Result<E> + Send + Sync + 'static,
    ) {
        let guards = self.guards;
        let into_box = move |inner| -> Arc<dyn Prototype> {
            if guards { Arc::new(Guarded { name, inner }) } else { Arc::new(inner) }
        };
        self.add(Kind::Extension, name, summary, build, into_box);
    }

    /// Adds an action, for `protocol.actions`.
    pub fn action<O: Options, A: Action>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, &Context) -> Result<A> + Send + Sync + 'static,
    ) {
        self.add(Kind::Action, name, summary, build, |it| Arc::new(it) as Arc<dyn Action>);
    }

    /// Adds a companion, for `companions`.
    pub fn companion<O: Options, C: Companion>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, &Context) -> Result<C> + Send + Sync + 'static,
    ) {
        self.add(Kind::Companion, name, summary, build, |it| Arc::new(it) as Arc<dyn Companion>);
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
        (plugin.read_options)(&self.settings, plugin.name)
    }

    /// The settings that the plugins read.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub(crate) fn add<O: Options, Built, Boxed: 'static>(
        &mut self,
        kind: Kind,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, &Context) -> Result<Built> + Send + Sync + 'static,
        into_box: impl Fn(Built) -> Boxed + Send + Sync + 'static,
    ) -> &mut Plugin {
        let build: Build<Boxed> =
            Box::new(move |settings, context| with_options(settings, name, |it| build(it, context)).map(&into_box));
        self.insert::<O>(kind, name, summary, Arc::new(build))
    }

    fn insert<O: Options>(
        &mut self,
        kind: Kind,
        name: &'static str,
        summary: &'static str,
        build: Arc<dyn Any + Send + Sync>,
    ) -> &mut Plugin {
        let read_options =
            |settings: &Settings, name: &str| with_options(settings, name, |it: O| Ok(serde_json::to_value(it)?));
        self.entries.retain(|entry| (entry.plugin.kind, entry.plugin.name) != (kind, name));
        let plugin = Plugin {
            kind,
            name,
            summary,
            schemes: &[],
            features: &[],
            loader: None,
            switched_on_after: None,
            schema: schema::of::<O>,
            read_options,
        };
        &mut self.entries.push_mut(Entry { plugin, build }).plugin
    }
}

/// Calls `build` with the options of the plugin `name`. An error says where those were set.
fn with_options<O: Options, T>(settings: &Settings, name: &str, build: impl FnOnce(O) -> Result<T>) -> Result<T> {
    let key = format!("plugins.{name}");
    let options = settings.section(&key)?;
    guard(name, || build(options))?.map_err(|error| settings.mistake(&key, format!("{error:#}")))
}
