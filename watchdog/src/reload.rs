//! Applies the config again when it, or a file that it names, is saved.

use crate::compose::Setup;
use crate::logs::Logs;
use futures_util::{Stream, StreamExt};
use meshdog_core::config::{Digest, Files, Settings, Sources};
use meshdog_core::context::Refresh;
use meshdog_core::{Registry, Result, blocking};
use notify::event::ModifyKind;
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, timeout_at};
use tracing::{debug, error, info, warn};

/// An editor may empty a file before it fills it, so a save is over once the file has been left alone for this long.
const SETTLE: Duration = Duration::from_millis(200);
/// A file that is written without a pause holds up a reload for no longer than this.
const LONGEST_SETTLE: Duration = Duration::from_secs(1);

/// Makes a running process go on with a setup, and returns the keys that need a restart.
type Apply = Box<dyn Fn(&Setup) -> Result<Vec<String>> + Send + Sync>;

/// Finds the sources of the config. A file may come into being after the start.
pub type Locate = Box<dyn Fn() -> Sources + Send + Sync>;

pub struct Reloader {
    locate: Locate,
    registry: Registry,
    apply: Apply,
    logs: Arc<Logs>,
    refresh: Arc<Refresh>,
    changed: tokio::sync::watch::Sender<()>,
    /// The digest of the settings that were last tried, or why none could be read.
    last: Result<u64, String>,
    files: Vec<PathBuf>,
    watcher: Option<RecommendedWatcher>,
}

impl Reloader {
    /// Begins to watch the files of `setup`, which is what the process runs with. This blocks.
    pub fn new(locate: Locate, setup: Setup, logs: Arc<Logs>, refresh: Arc<Refresh>, apply: Apply) -> Self {
        let settings = setup.registry.settings().clone();
        let mut reloader = Self {
            registry: setup.registry,
            changed: Default::default(),
            last: Ok(digest_of(&settings)),
            files: Vec::new(),
            watcher: None,
            locate,
            apply,
            logs,
            refresh,
        };
        reloader.watch(&(reloader.locate)(), &settings);
        reloader
    }

    /// Reloads after each change, and at each of `demands` even if nothing has changed.
    pub async fn run(mut self, mut demands: impl Stream<Item = ()> + Unpin) -> Result<()> {
        let mut changes = self.changed.subscribe();
        let mut refreshes = self.refresh.subscribe();
        loop {
            let is_demanded = tokio::select! {
                _ = changes.changed() => false,
                _ = refreshes.changed() => false,
                Some(()) = demands.next() => true,
            };
            let latest = Instant::now() + LONGEST_SETTLE;
            while !is_demanded && timeout_at(latest.min(Instant::now() + SETTLE), changes.changed()).await.is_ok() {}
            self = blocking(move || Ok(self.reload(is_demanded))).await?;
        }
    }

    fn reload(mut self, is_demanded: bool) -> Self {
        let sources = (self.locate)();
        let settings = sources.read();
        settings.iter().for_each(|settings| self.watch(&sources, settings));
        let found = settings.as_ref().map(digest_of).map_err(|error| format!("{error:#}"));
        if std::mem::replace(&mut self.last, found.clone()) == found && !is_demanded {
            return self;
        }
        let applied = settings.and_then(|settings| {
            let setup = Setup::with_registry(self.registry.with_settings(settings))?;
            (self.apply)(&setup).inspect(|_| self.logs.apply(setup.config.log))
        });
        match applied {
            Ok(fixed) if fixed.is_empty() => info!("the config has been applied"),
            Ok(fixed) => warn!("the config has been applied, but a change to {} needs a restart", fixed.join(", ")),
            Err(error) => error!("{error:#}; the config before this change stays in use"),
        }
        self
    }

    /// Folders are watched, since many editors save by putting a new file in the old one's place.
    fn watch(&mut self, sources: &Sources, settings: &Settings) {
        let named = sources.file.iter().flat_map(std::path::absolute).chain(settings.named_files());
        let files: Vec<_> = named.flat_map(|file| file.canonicalize().into_iter().chain([file])).collect();
        if files == self.files {
            return;
        }
        let changed = self.changed.clone();
        let ours = files.clone();
        let watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
            let matters = |event: Event| match event.kind {
                EventKind::Access(_) => false,
                // A link on the way to one of the files may have been replaced.
                EventKind::Modify(ModifyKind::Name(_)) => true,
                _ => event.need_rescan() || event.paths.iter().any(|path| ours.contains(path)),
            };
            if event.is_ok_and(matters) {
                changed.send_replace(());
            }
        });
        let mut watcher = match watcher {
            Ok(watcher) => watcher,
            Err(error) => return warn!("changes to the config will not be noticed ({error}); send SIGHUP, or restart"),
        };
        for folder in files.iter().filter_map(|file| file.parent()).collect::<BTreeSet<_>>() {
            if let Err(error) = watcher.watch(folder, RecursiveMode::NonRecursive) {
                debug!("cannot watch {} for changes: {error}", folder.display());
            }
        }
        self.files = files;
        self.watcher = Some(watcher);
    }
}

fn digest_of(settings: &Settings) -> u64 {
    Digest::default().with_key(settings, "", Files::All).finish()
}
