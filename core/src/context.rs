//! What plugins are given when they are built.

use crate::monitor::Monitor;
use crate::protocol::Role;
use crate::sync::lock;
use http::Extensions;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// The process that a plugin is part of. Clones share its state.
#[derive(Clone)]
pub struct Context {
    /// What the process is. An embedded node is part of a watchdog.
    pub role: Role,
    /// For caches and logs. On Windows any program can write here, so nothing in it may be run or obeyed.
    pub state_dir: PathBuf,
    /// For programs and records that must be trusted. It may not exist yet.
    pub data_dir: PathBuf,
    /// Its counts and its live view.
    pub monitor: Arc<Monitor>,
    /// Cancelled when the process begins to stop.
    pub shutdown: CancellationToken,
    /// Tasks that the process waits for, briefly, before it ends.
    pub tasks: TaskTracker,
    provided: Arc<Extensions>,
    shared: Arc<Mutex<Extensions>>,
}

impl Context {
    /// The context of a new process.
    pub fn new(role: Role, state_dir: PathBuf, data_dir: PathBuf) -> Self {
        Self {
            role,
            state_dir,
            data_dir,
            monitor: Arc::default(),
            shutdown: CancellationToken::new(),
            tasks: TaskTracker::new(),
            provided: Arc::default(),
            shared: Arc::default(),
        }
    }

    /// This context, providing `value` to the plugins that are built with it.
    pub fn with<T: Clone + Send + Sync + 'static>(mut self, value: T) -> Self {
        Arc::make_mut(&mut self.provided).insert(value);
        self
    }

    /// The `T` that was provided, as it stood in the config that this plugin was built from.
    pub fn get<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.provided.get()
    }

    /// The process's one `T`, which is made at first use and outlives every reload.
    pub fn shared<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        lock(&self.shared).get_or_insert_default::<Arc<T>>().clone()
    }
}

/// The 32 hex digits that a watchdog is known by. A watchdog's context [provides](Context::get) it.
#[derive(Clone, Debug)]
pub struct ClientId(pub Arc<str>);

/// Signalled when another meshdog command has changed a file. It is [shared](Context::shared).
#[derive(Default)]
pub struct Refresh(watch::Sender<()>);

impl Refresh {
    /// Tells every subscriber.
    pub fn signal(&self) {
        self.0.send_replace(());
    }

    /// Each signal from now on.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.0.subscribe()
    }
}

/// Whether callers are expected soon, as they are while a game runs. It is [shared](Context::shared).
#[derive(Default)]
pub struct Activity(watch::Sender<usize>);

/// Keeps its [`Activity`] going until it is dropped.
pub struct ActivityGuard(watch::Sender<usize>);

impl Activity {
    /// Says that callers are expected, for as long as the guard lives.
    pub fn hold(&self) -> ActivityGuard {
        self.0.send_modify(|guards| *guards += 1);
        ActivityGuard(self.0.clone())
    }

    /// The number of guards, as it changes.
    pub fn subscribe(&self) -> watch::Receiver<usize> {
        self.0.subscribe()
    }
}

impl Drop for ActivityGuard {
    fn drop(&mut self) {
        self.0.send_modify(|guards| *guards -= 1);
    }
}
