//! What plugins are given when they are built.

use crate::{Monitor, Policy, ResolveCache, Role};
use std::path::PathBuf;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// The process that a plugin is part of. Clones share its state.
#[derive(Clone)]
pub struct Context {
    /// What the process is. An embedded node shares its watchdog's context.
    pub role: Role,
    /// For caches and logs. On Windows any program can write here, so nothing in it may be run or obeyed.
    pub state_dir: PathBuf,
    /// For programs and records that must be trusted. It may not exist yet.
    pub data_dir: PathBuf,
    /// Which addresses a URL may lead to.
    pub policy: Policy,
    /// The 32 hex digits that a watchdog is known by.
    pub client_id: Arc<str>,
    /// The answers that the process remembers.
    pub resolves: ResolveCache,
    /// Its counts and its live view.
    pub monitor: Arc<Monitor>,
    /// Signalled when another meshdog command has changed something in `data_dir`.
    pub refresh: tokio::sync::watch::Sender<()>,
    /// Cancelled when the process begins to stop.
    pub shutdown: CancellationToken,
    /// Tasks that the process waits for, briefly, before it ends.
    pub tasks: TaskTracker,
}
