//! Services that plugins mount on a node's listeners.

use crate::service::Service;
use anyhow::{Result, ensure};
use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};
use tokio_util::task::TaskTracker;

/// The services by prefix. A prefix has no slash at its end, so the root's is empty.
type Table = Arc<RwLock<BTreeMap<String, Service>>>;

/// What a node's `ws://` and `wss://` listeners serve beside the mesh protocol. Clones share it.
///
/// A plugin gets the process's own from `context.shared::<Routes>()`.
#[derive(Clone, Default)]
pub struct Routes {
    table: Table,
    connections: TaskTracker,
}

/// Keeps a service mounted until it is dropped.
#[must_use = "dropping it unmounts the service"]
pub struct Mount {
    table: Table,
    prefix: String,
}

impl Routes {
    /// Has `service` answer for the path `prefix` and all beneath it. It sees the whole path.
    pub fn mount(&self, prefix: &str, service: Service) -> Result<Mount> {
        ensure!(prefix.starts_with('/'), "cannot mount a route at `{prefix}`: a path starts with a slash");
        let key = prefix.trim_end_matches('/');
        let mut table = self.table.write().unwrap_or_else(PoisonError::into_inner);
        ensure!(!table.contains_key(key), "a route is already mounted at `{prefix}`; choose another path");
        table.insert(key.into(), service);
        Ok(Mount { table: self.table.clone(), prefix: key.into() })
    }

    /// The service with the longest prefix of `path`, in whole segments.
    pub fn find(&self, path: &str) -> Option<Service> {
        let table = self.table.read().unwrap_or_else(PoisonError::into_inner);
        let covers = |prefix: &str| {
            path.strip_prefix(prefix).is_some_and(|rest| matches!(rest.bytes().next(), None | Some(b'/')))
        };
        table.iter().rfind(|(prefix, _)| covers(prefix)).map(|(_, service)| service.clone())
    }

    /// Runs a connection that a listener has handed to the mounted services.
    pub fn spawn(&self, connection: impl Future<Output = ()> + Send + 'static) {
        self.connections.spawn(connection);
    }

    /// Once the listeners are closed: waits until the responses under way have ended.
    pub async fn drained(&self) {
        self.connections.close();
        self.connections.wait().await;
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        // The service is dropped outside the lock, since it may own another mount.
        let _service = self.table.write().unwrap_or_else(PoisonError::into_inner).remove(&self.prefix);
    }
}
