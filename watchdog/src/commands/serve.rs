//! `run` and `node`: the commands that keep running.

use crate::compose::{NodeStack, Setup, WatchdogStack};
use crate::logs::Logs;
use crate::pipe::Pipe;
use crate::reload::{Locate, Reloader};
use crate::{admin, signals};
use futures_util::StreamExt;
use meshdog_core::Result;
use std::sync::Arc;
use tracing::info;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub async fn watchdog(setup: Setup, source: &str, locate: Locate) -> Result<()> {
    let mut stop_requests = signals::stop_requests()?;
    let reload_requests = signals::reload_requests()?;
    let logs = Arc::new(Logs::with_file(setup.config.log, &setup.config.state_dir, "watchdog")?);
    let stack = WatchdogStack::compose(&setup)?;
    let path = setup.config.pipe_path();
    let pipe = Pipe::bind(&path)?;
    allow_many_descriptors();
    info!("meshdog {VERSION}, configured by {source}");
    info!("waiting for callers on {}", path.display());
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
