//! Keeps the wrapper in one game's folder.

use crate::install::busy::{BUSY_RETRY, is_busy};
use crate::install::program::Program;
use crate::install::record::Installs;
use crate::install::tools::{Stamp, Tools};
use meshdog_core::context::Refresh;
use meshdog_core::{Context, Result, blocking};
use meshdog_wrapper::{paths::PORT_FILE, port::Port};
use notify::{Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{debug, warn};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const MOST_DOUBLINGS: u32 = 7;
/// A watch follows its folder when a parent is renamed, and sees nothing of the one that takes its place. So the
/// program's stamp is compared this often.
const POLL: Duration = Duration::from_secs(2);

struct Keeper {
    installs: Installs,
    tools: Tools,
    port: Option<Port>,
    changed: Arc<Notify>,
    watcher: Option<RecommendedWatcher>,
    /// The program's stamp before the last look.
    stamp: Stamp,
    /// Until the first success, a published port is taken to be a dead watchdog's.
    claims_port: bool,
}

/// Runs until `stop` is cancelled or the folder is uninstalled.
pub async fn keep(tools: Tools, port: Option<Port>, context: &Context, stop: &CancellationToken) -> Result<()> {
    let installs = Installs::new(&context.data_dir);
    let mut keeper =
        Keeper { installs, tools, port, changed: Arc::default(), watcher: None, stamp: None, claims_port: true };
    let mut failures = 0;
    while !stop.is_cancelled() {
        let found;
        (found, keeper) = blocking(move || Ok((keeper.tend(), keeper))).await?;
        let retry = match found {
            Ok(None) => {
                context.shared::<Refresh>().signal();
                break;
            }
            Ok(Some(program)) => {
                debug!("{}: its yt-dlp was {program:?}", keeper.tools);
                failures = 0;
                None
            }
            Err(error) if error.downcast_ref().is_some_and(is_busy) => Some(BUSY_RETRY),
            Err(error) => {
                // The first few are often VRChat making the folder anew, or a virus scanner at work.
                failures += 1;
                if failures == 4 {
                    warn!("cannot keep the wrapper in {}: {error:#}; see `meshdog doctor`", keeper.tools);
                }
                Some(FIRST_RETRY * 2u32.pow(failures.min(MOST_DOUBLINGS)))
            }
        };
        let next_round = async {
            if retry.is_none() {
                next_change(&keeper.changed, &keeper.tools, keeper.stamp).await;
            }
            sleep(retry.unwrap_or(BUSY_RETRY)).await;
        };
        stop.run_until_cancelled(next_round).await;
    }
    blocking(move || keeper.withdraw_port()).await
}

async fn next_change(changed: &Notify, tools: &Tools, seen: Stamp) {
    while timeout(POLL, changed.notified()).await.is_err() {
        let tools = tools.clone();
        if blocking(move || Ok(tools.stamp())).await.is_ok_and(|stamp| stamp != seen) {
            return;
        }
    }
}

impl Keeper {
    fn tend(&mut self) -> Result<Option<Program>> {
        let watching = self.watch();
        self.stamp = self.tools.stamp();
        let found = self.installs.tend(&self.tools, self.port.as_ref(), self.claims_port)?;
        self.claims_port = false;
        if found.is_some() {
            watching?;
        }
        Ok(found)
    }

    /// Done before each look, since a watch ends with its folder, and the folder may have been made anew.
    fn watch(&mut self) -> Result<()> {
        let watcher = match &mut self.watcher {
            Some(watcher) => watcher,
            None => {
                let changed = self.changed.clone();
                let on_event = move |_: notify::Result<Event>| changed.notify_one();
                // Reads are left out, or each run of the wrapper and each look would cause another.
                let config = notify::Config::default().with_event_kinds(EventKindMask::CORE);
                self.watcher.insert(RecommendedWatcher::new(on_event, config)?)
            }
        };
        let _ = watcher.unwatch(self.tools.path());
        Ok(watcher.watch(self.tools.path(), RecursiveMode::NonRecursive)?)
    }

    fn withdraw_port(self) -> Result<()> {
        if self.port.is_some() && Port::published_in(self.tools.path()) == self.port {
            let _ = std::fs::remove_file(self.tools.path().join(PORT_FILE));
        }
        Ok(())
    }
}
