//! Stores for welcomes and resolved URLs.

use crate::store::Store;
use async_trait::async_trait;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

/// A bounded store of text that expires.
///
/// A cache never fails and never keeps a caller waiting for long. One that cannot reach its storage warns
/// once, misses and forgets. It may drop an entry early, but never returns one that expired or was replaced
/// or removed.
#[async_trait]
pub trait Cache: Send + Sync + 'static {
    /// The value under `key`.
    async fn get(&self, key: &str) -> Option<Arc<str>>;

    /// Keeps `value` under `key` until `expires`. The next `get` sees it, but slow storage is written later.
    async fn put(&self, key: &str, value: Arc<str>, expires: SystemTime);

    /// Forgets `key`.
    async fn remove(&self, key: &str);

    /// Finishes the writes that are still owed. It is called before the process ends.
    async fn flush(&self) {}

    /// Whether other machines read this cache. A URL that is bound to this machine's address is kept out of it.
    fn is_shared(&self) -> bool {
        false
    }

    /// The means to count and clear its entries, for `meshdog cache`.
    fn store(&self) -> Option<&dyn Store> {
        None
    }
}

/// What a cache is being built for.
#[derive(Clone, Copy, Debug)]
pub struct CacheSpec<'a> {
    /// What it will hold.
    pub contents: Contents,
    /// The folder for its files. It may not exist yet.
    pub state_dir: &'a Path,
}

/// What a cache holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// Each node's welcome, as a JSON object under its host name.
    Welcomes,
    /// A watchdog's answers, under their source URL.
    Resolves,
    /// A node's answers, under their source URL.
    NodeResolves,
}
