//! `run` and `node`: the commands that keep running.

use crate::compose::{NodeStack, Setup, WatchdogStack};
use crate::logs::Logs;
use crate::pipe::Pipe;
use crate::{admin, signals};
use futures_util::StreamExt;
use meshdog_core::Result;
use tracing::info;

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub async fn watchdog(setup: Setup, source: &str) -> Result<()> {
    let mut stop_requests = signals::stop_requests()?;
    let _logs = Logs::with_file(setup.config.log, &setup.config.state_dir, "watchdog")?;
    let stack = WatchdogStack::compose(&setup)?;
    let path = setup.config.pipe_path();
    let pipe = Pipe::bind(&path)?;
    allow_many_descriptors();
    info!("meshdog {VERSION}, configured by {source}");
    info!("waiting for callers on {}", path.display());
    let (running, dispatcher) = stack.start().await?;
    dispatcher.context().tasks.spawn(pipe.serve(dispatcher.clone()));

    stop_requests.next().await;
    info!("stopping");
    tokio::select! {
        () = running.stop() => {}
        _ = stop_requests.next() => {}
    }
    Ok(())
}

pub async fn node(setup: Setup, source: &str) -> Result<()> {
    let mut stop_requests = signals::stop_requests()?;
    let _logs = Logs::with_file(setup.config.log, &setup.config.state_dir, "node")?;
    allow_many_descriptors();
    let running = NodeStack::compose(&setup)?.start().await?;
    info!("meshdog {VERSION} node, configured by {source}");
    if let Some(address) = setup.config.node.admin {
        info!("serving /healthz and /metrics on {}", admin::serve(address, running.context.clone()).await?);
    }
    running.endpoints.iter().for_each(|endpoint| info!(%endpoint, "listening on"));

    stop_requests.next().await;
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
