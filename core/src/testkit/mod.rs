//! Contract tests for plugins. Each function panics, with the broken rule, if the plugin does not keep to it.

mod cache;
mod transport;

pub use cache::check_cache;
pub use transport::{check_transport, connect};

use crate::codec::Codec;
use crate::context::{ClientId, Context};
use crate::dispatcher::{Actions, Dispatcher};
use crate::protocol::Role;
use crate::request::Resolver;
use crate::route::Routes;
use crate::video::{Policy, Rules, watchdog_actions};
use std::path::Path;

/// Holds a codec to the contract of [`Codec`].
pub fn check_codec(codec: &dyn Codec) {
    crate::contract::check_codec(codec).unwrap_or_else(|broken| panic!("{broken:#}"));
}

/// A watchdog's context for building a plugin in a test: no cache, private addresses allowed, files in `folder`.
pub fn context(folder: &Path) -> Context {
    let context = Context::new(Role::Watchdog, folder.join("state"), folder.join("data"));
    context.with(Policy::open()).with(ClientId("0".repeat(32).into()))
}

/// A watchdog's dispatcher, whose action `resolve` is served by `resolver`.
pub fn dispatcher(resolver: Resolver, context: Context) -> Dispatcher {
    let table = watchdog_actions(Rules::default(), Routes::default(), resolver, &context);
    Dispatcher::new(Actions { table, route: None }, context)
}
