//! Runs the work for each installed folder, and nothing while there is none.

use crate::install::{Installs, Tools};
use crate::playback::Playback;
use crate::port::Listener;
use crate::{blocking, keeper, log};
use futures_util::future::join_all;
use meshdog_core::context::Refresh;
use meshdog_core::{Companion, Dispatcher, Result, async_trait};
use std::collections::BTreeSet;
use std::sync::Arc;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

pub struct VrChat(pub Arc<Playback>);

#[async_trait]
impl Companion for VrChat {
    async fn run(&self, dispatcher: Dispatcher) -> Result<()> {
        let context = dispatcher.context();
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
            tokio::join!(self.serve(&folders, &dispatcher, &stop), async {
                stop.run_until_cancelled(refresh.changed()).await;
                stop.cancel();
            });
            before = folders;
        }
        Ok(())
    }
}

impl VrChat {
    async fn serve(&self, folders: &BTreeSet<Tools>, dispatcher: &Dispatcher, stop: &CancellationToken) {
        if folders.is_empty() {
            return;
        }
        let context = dispatcher.context();
        // On Unix every install is under Proton; on Windows none is.
        let listener = if cfg!(unix) { or_warn(Listener::bind().await) } else { None };
        let port = listener.as_ref().map(Listener::port);
        let keeping =
            folders.iter().map(async |tools| or_warn(keeper::keep(tools.clone(), port.cloned(), context, stop).await));
        let answering = join_all(listener.iter().map(|listener| listener.serve(dispatcher)));
        let following = async { or_warn(log::follow(folders, &self.0, context).await) };
        tokio::join!(stop.run_until_cancelled(following), stop.run_until_cancelled(answering), join_all(keeping),);
    }
}

async fn installed(installs: Installs) -> Result<BTreeSet<Tools>> {
    // One `stat` here spares a watchdog without an install its only thread.
    if installs.exist() { blocking(move || installs.folders()).await? } else { Ok(BTreeSet::new()) }
}

fn or_warn<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|error| warn!("VRChat: {error:#}")).ok()
}
