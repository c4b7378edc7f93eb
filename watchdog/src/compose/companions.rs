//! Keeps running the companions that the config lists.

use super::setup::Setup;
use futures_util::future::OptionFuture;
use meshdog_core::config::{Digest, Files};
use meshdog_core::panics::guard_future;
use meshdog_core::{Companion, Context, Dispatcher, Result, lock};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tracing::warn;

/// A companion that has been built and not started.
pub struct Built {
    name: &'static str,
    digest: u64,
    companion: Arc<dyn Companion>,
    /// Its `shutdown` is its own, so that a reload can stop it alone.
    context: Context,
}

struct Running {
    digest: u64,
    stop: CancellationToken,
    task: JoinHandle<()>,
}

#[derive(Default)]
pub struct Companions(Mutex<BTreeMap<&'static str, Running>>);

pub fn build(setup: &Setup, context: &Context) -> Result<Vec<Built>> {
    let Setup { config, registry } = setup;
    registry.check_distinct("companions", &config.companions)?;
    let mut all = Vec::new();
    for name in config.companions.chunks(1) {
        let mut context = context.clone();
        context.shutdown = context.shutdown.child_token();
        for (name, companion) in registry.companions("companions", name, &context)? {
            let digest = Digest::default().with_key(registry.settings(), &format!("plugins.{name}"), Files::Secrets);
            let digest = digest.with_key(registry.settings(), "policy", Files::Secrets).finish();
            all.push(Built { name, digest, companion, context: context.clone() });
        }
    }
    Ok(all)
}

impl Companions {
    /// Has exactly `wanted` run. One whose options are as they were is left running.
    pub fn run(&self, wanted: Vec<Built>, dispatcher: &Dispatcher) {
        let mut running = lock(&self.0);
        let is_wanted = |name, digest| wanted.iter().any(|it| it.name == name && it.digest == digest);
        let mut stopped: BTreeMap<_, _> = running.extract_if(.., |&name, it| !is_wanted(name, it.digest)).collect();
        stopped.values().for_each(|it| it.stop.cancel());
        for Built { name, digest, companion, context } in wanted {
            running.entry(name).or_insert_with(|| {
                let predecessor = OptionFuture::from(stopped.remove(name).map(|it| it.task));
                let dispatcher = dispatcher.with_context(context.clone());
                let task = context.tasks.spawn(async move {
                    predecessor.await;
                    if let Ok(Err(error)) = guard_future(name, companion.run(dispatcher)).await {
                        warn!("{name} has stopped: {error:#}");
                    }
                });
                Running { digest, stop: context.shutdown, task }
            });
        }
    }
}
