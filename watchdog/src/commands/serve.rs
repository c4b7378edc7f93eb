//! `run` and `node`: the commands that keep running.

use super::output::print;
use crate::compose::{NodeStack, Setup, WatchdogStack};
use crate::logs::Logs;
use crate::pipe::{Pipe, is_served};
use crate::reload::{Locate, Reloader};
use crate::{admin, launch, signals};
use futures_util::{FutureExt, Stream, StreamExt, stream};
use meshdog_core::{Result, Role};
use std::sync::Arc;
use std::time::Duration;
use tracing::{info, warn};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// How often a watchdog that stands by looks whether the other has ended.
const STANDBY_POLL: Duration = Duration::from_secs(1);

pub async fn watchdog(setup: Setup, source: &str, locate: Locate) -> Result<()> {
    serve_callers(setup, source, locate, signals::stop_requests()?, || {}).await
}

/// It ends with the game. While another watchdog has the pipe it stands by, since that may be another game's.
pub async fn watchdog_beside_game(setup: Setup, source: &str, locate: Locate) -> Result<()> {
    let mut stop_requests = stream::select(signals::stop_requests()?, launch::game_ended().boxed().into_stream());
    let let_game_start = || drop(print(""));
    let pipe = setup.config.pipe_path();
    if is_served(&pipe).await {
        let_game_start();
        eprintln!("A watchdog is already running, and will serve this game too.");
    }
    while is_served(&pipe).await {
        if tokio::time::timeout(STANDBY_POLL, stop_requests.next()).await.is_ok() {
            return Ok(());
        }
    }
    serve_callers(setup, source, locate, stop_requests, let_game_start).await
}

/// `on_ready` is called once callers can come.
async fn serve_callers(
    setup: Setup,
    source: &str,
    locate: Locate,
    mut stop_requests: impl Stream<Item = ()> + Unpin,
    on_ready: impl FnOnce(),
) -> Result<()> {
    let reload_requests = signals::reload_requests()?;
    let logs = Arc::new(Logs::with_file(setup.config.log, &setup.config.state_dir, "watchdog")?);
    let stack = WatchdogStack::compose(&setup)?;
    let path = setup.config.pipe_path();
    let pipe = Pipe::bind(&path)?;
    allow_many_descriptors();
    info!("meshdog {VERSION}, configured by {source}");
    info!("waiting for callers on {}", path.display());
    on_ready();
    let (running, dispatcher) = stack.start().await?;
    dispatcher.context().tasks.spawn(pipe.serve(dispatcher.clone()));

    let running = Arc::new(running);
    let reloaded = running.clone();
    let apply = Box::new(move |setup: &Setup| reloaded.reload(setup));
    let reloader = Reloader::new(locate, setup, logs.clone(), dispatcher.context().shared(), apply);
    tokio::select! {
        _ = stop_requests.next() => {}
        failed = reloader.run(reload_requests) => failed?,
    }
    info!("stopping");
    tokio::select! {
        () = running.stop() => {}
        _ = stop_requests.next() => {}
    }
    Ok(())
}

pub async fn node(setup: Setup, source: &str, locate: Locate) -> Result<()> {
    let mut stop_requests = signals::stop_requests()?;
    let reload_requests = signals::reload_requests()?;
    let logs = Arc::new(Logs::with_file(setup.config.log, &setup.config.state_dir, "node")?);
    allow_many_descriptors();
    let running = Arc::new(NodeStack::compose(&setup)?.start().await?);
    info!("meshdog {VERSION} node, configured by {source}");
    if let Some(address) = setup.config.node.admin {
        info!("serving /healthz and /metrics on {}", admin::serve(address, running.context.clone()).await?);
    }
    match Pipe::bind(&setup.config.pipe_of(Role::Node)) {
        Ok(pipe) => drop(running.context.tasks.spawn(pipe.serve(running.commands.clone()))),
        Err(error) => warn!("`meshdog status` cannot reach this node: {error:#}; give it a state_dir of its own"),
    }
    let reloaded = running.clone();
    let apply = Box::new(move |setup: &Setup| reloaded.reload(setup));
    let reloader = Reloader::new(locate, setup, logs.clone(), running.context.shared(), apply);
    running.endpoints.iter().for_each(|endpoint| info!(%endpoint, "listening on"));

    tokio::select! {
        _ = stop_requests.next() => {}
        failed = reloader.run(reload_requests) => failed?,
    }
    info!("stopping once running resolves are answered; ask again to stop at once");
    tokio::select! {
        () = running.drain() => {}
        _ = stop_requests.next() => {}
    }
    running.stop().await;
    Ok(())
}

/// The usual soft limit of 1,024 is far below our own limits on callers and links.
fn allow_many_descriptors() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let limit = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).ok();
    }
}
