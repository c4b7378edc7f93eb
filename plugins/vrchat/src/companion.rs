//! Runs the work for each installed folder, and nothing while there is none.

use crate::gateway::GameRequests;
use crate::install::record::Installs;
use crate::install::tools::{Game, Tools};
use crate::port::Listener;
use crate::{activity, follower, keeper};
use futures_util::future::join_all;
use meshdog_core::context::Refresh;
use meshdog_core::{Companion, Dispatcher, Result, Role, async_trait, blocking};
use std::collections::BTreeSet;
use std::path::PathBuf;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

pub struct VrChat;

#[async_trait]
impl Companion for VrChat {
    async fn run(&self, dispatcher: Dispatcher) -> Result<()> {
        let context = dispatcher.context();
        if context.role != Role::Watchdog {
            return Ok(());
        }
        let mut refresh = context.shared::<Refresh>().subscribe();
        let mut before = BTreeSet::new();
        while !context.shutdown.is_cancelled() {
            let folders = installed(Installs::new(&context.data_dir)).await.unwrap_or_else(|error| {
                warn!("{error:#}");
                BTreeSet::new()
            });
            folders.difference(&before).for_each(|tools| info!("keeping the wrapper in {tools}"));
            before.difference(&folders).for_each(|tools| info!("no longer keeping the wrapper in {tools}"));
            let stop = context.shutdown.child_token();
            tokio::join!(serve(&folders, &dispatcher, &stop), async {
                stop.run_until_cancelled(refresh.changed()).await;
                stop.cancel();
            });
            before = folders;
        }
        Ok(())
    }
}

async fn serve(folders: &BTreeSet<Tools>, dispatcher: &Dispatcher, stop: &CancellationToken) {
    if folders.is_empty() {
        return;
    }
    let context = dispatcher.context();
    // On Unix a game runs under Proton or in Steam's container, and the pipe is out of its reach.
    let listener = if cfg!(unix) { or_warn(Listener::bind().await) } else { None };
    let port = listener.as_ref().map(Listener::port);
    let keeping =
        folders.iter().map(async |tools| or_warn(keeper::keep(tools.clone(), port.cloned(), context, stop).await));
    let answering = join_all(listener.iter().map(|listener| listener.serve(dispatcher)));
    let of_vrchat = folders.iter().filter(|tools| tools.game() == Game::VrChat);
    let log_folders: Vec<PathBuf> = of_vrchat.filter_map(|tools| Some(tools.path().parent()?.into())).collect();
    let reading = async {
        if !log_folders.is_empty() {
            GameRequests::expect(context);
            or_warn(tokio::try_join!(follower::follow(&log_folders, context), activity::track(&log_folders, context)));
        }
    };
    tokio::join!(stop.run_until_cancelled(reading), stop.run_until_cancelled(answering), join_all(keeping));
}

async fn installed(installs: Installs) -> Result<BTreeSet<Tools>> {
    // One `stat` here spares a watchdog without an install its only thread.
    if installs.exist() { blocking(move || installs.folders()).await } else { Ok(BTreeSet::new()) }
}

fn or_warn<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|error| warn!("VRChat: {error:#}")).ok()
}
