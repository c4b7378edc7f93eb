//! The kinds of plugin that know of video.

use super::engine::Engine;
use super::gateway::Gateway;
use super::logging::RequestLoggingLayer;
use crate::config::{Name, NoOptions};
use crate::context::Context;
use crate::registry::{Kind, Options, Registry};
use anyhow::Result;
use std::sync::Arc;

/// Registers the request layer `logging`.
pub fn register(registry: &mut Registry) {
    registry.request_layer("logging", "Logs one line a resolve", |_: NoOptions, _| Ok(RequestLoggingLayer));
}

impl Registry {
    /// Adds an engine, for `node.engines`.
    pub fn engine<O: Options, E: Engine>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, &Context) -> Result<E> + Send + Sync + 'static,
    ) {
        self.add(Kind::Engine, name, summary, build, |it| Arc::new(it) as Arc<dyn Engine>);
    }

    /// Adds a gateway, for `node.gateway`.
    pub fn gateway<O: Options, G: Gateway>(
        &mut self,
        name: &'static str,
        summary: &'static str,
        build: impl Fn(O, &Context) -> Result<G> + Send + Sync + 'static,
    ) {
        self.add(Kind::Gateway, name, summary, build, |it| Arc::new(it) as Arc<dyn Gateway>);
    }

    /// The gateway called `name`, which comes from `key`, if its options let it serve in this process.
    pub fn gateway_named(&self, key: &str, name: &Name, context: &Context) -> Result<Option<Arc<dyn Gateway>>> {
        let built = self.named::<Arc<dyn Gateway>>(Kind::Gateway, key, std::slice::from_ref(name), context)?;
        Ok(built.into_iter().map(|(_, gateway)| gateway).find(|gateway| gateway.is_enabled()))
    }
}
