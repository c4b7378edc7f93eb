//! Contract tests for plugins. Each function panics, with the broken rule, if the plugin does not keep to it.

mod cache;
mod codec;
mod transport;

pub use cache::check_cache;
pub use codec::check_codec;
pub use transport::{check_transport, connect};

use crate::{Context, Policy, ResolveCache, Role};
use std::path::Path;

/// A watchdog's context for building a plugin in a test: no cache, private addresses allowed, files in `folder`.
pub fn context(folder: &Path) -> Context {
    Context {
        role: Role::Watchdog,
        state_dir: folder.join("state"),
        data_dir: folder.join("data"),
        policy: Policy { allow_private_addresses: true },
        client_id: "0".repeat(32).into(),
        resolves: ResolveCache::new(Vec::new()),
        monitor: Default::default(),
        refresh: Default::default(),
        shutdown: Default::default(),
        tasks: Default::default(),
    }
}
