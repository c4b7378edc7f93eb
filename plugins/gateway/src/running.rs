//! A gateway that has its threads and its port.

use crate::cache::Cache;
use crate::cache::disk::Disk;
use crate::catalog::Catalog;
use crate::listener::Listener;
use crate::metrics::Metrics;
use crate::node::Node;
use crate::options::Options;
use crate::records::{self, LastPort};
use crate::resources::Resources;
use crate::serve::Handler;
use crate::serve::viewers::Viewers;
use crate::ticket::Seal;
use http::StatusCode;
use meshdog_core::{Context, Result, Role, blocking, lock, tracing};
use meshdog_http::{Service, text};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

/// Each thread holds one segment in memory at a time, and a few can fill any network.
const MOST_THREADS: usize = 4;
/// For files.
const MOST_BLOCKING_THREADS: usize = 16;
/// How much memory the indexes of open videos may hold.
const WATCHDOG_CATALOG_BYTES: usize = 2 << 20;
const NODE_CATALOG_BYTES: usize = 16 << 20;
const UPKEEP_INTERVAL: Duration = Duration::from_mins(1);

pub struct Running {
    pub handler: Arc<Handler>,
    serving: TaskTracker,
    threads: Threads,
}

/// A runtime that may be dropped from within another.
struct Threads(Mutex<Option<Runtime>>);

impl Running {
    pub async fn start(options: Options, context: Context, node: Node) -> Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let runtime = Builder::new_multi_thread()
            .worker_threads(if context.role == Role::Node { cores.min(MOST_THREADS) } else { 1 })
            .max_blocking_threads(MOST_BLOCKING_THREADS)
            .thread_name("gateway")
            .enable_all()
            .build()?;
        let serving = TaskTracker::new();
        let started = runtime.spawn(serve(options, context, node, serving.clone()));
        let threads = Threads(Mutex::new(Some(runtime)));
        Ok(Self { handler: started.await??, serving, threads })
    }

    /// Waits at most `patience` for the responses under way.
    pub async fn stop(&self, patience: Duration) {
        self.handler.stopping.cancel();
        self.serving.close();
        let _ = tokio::time::timeout(patience, self.serving.wait()).await;
        self.threads.end();
        self.handler.catalog.resources.cache.close_files();
    }
}

impl Threads {
    fn end(&self) {
        if let Some(runtime) = lock(&self.0).take() {
            runtime.shutdown_background();
        }
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.end();
    }
}

/// Puts the parts together, on the gateway's own runtime.
async fn serve(options: Options, context: Context, node: Node, serving: TaskTracker) -> Result<Arc<Handler>> {
    let listener = Listener::open(&options, &context).await?;
    let data_dir = context.data_dir.clone();
    let seal = match &options.secret {
        Some(secret) => Seal::new(secret.expose()),
        None => Seal::new(&blocking(move || records::secret(&data_dir)).await?),
    };
    let metrics = Metrics::new(&context.monitor);
    let disk = (options.cache_size.0 > 0).then(|| options.disk(&context));
    let disk = if context.role == Role::Watchdog { disk.map(Disk::sparing_memory) } else { disk };
    let cache = Cache::new(disk, options.limits.downloads.get().into(), metrics.clone());
    let resources = Resources::new(cache, node, metrics.clone(), Handle::current());
    let catalog_bytes = if context.role == Role::Node { NODE_CATALOG_BYTES } else { WATCHDOG_CATALOG_BYTES };
    let handler = Arc::new(Handler {
        base: listener.base(options.public_url.as_ref())?,
        seal,
        catalog: Catalog::new(Arc::new(resources), catalog_bytes),
        viewers: Viewers::new(options.is_hosted().then_some(options.limits), metrics),
        stopping: CancellationToken::new(),
        complaints: Mutex::default(),
    });
    let service = service(handler.clone(), &listener);
    serving.spawn(listener.serve(&handler.base, service, handler.stopping.clone())?);
    tokio::spawn(upkeep(handler.clone(), options.listen.is_none().then(|| LastPort::new(&context.data_dir))));
    if context.role == Role::Node {
        let reach = if options.is_hosted() { "" } else { ", to this machine only; for others, set public_url" };
        tracing::info!("[gateway] serving media at {}{reach}", handler.base);
    }
    Ok(handler)
}

/// The node's listeners call it on the node's threads, so there it moves the work to the gateway's.
fn service(handler: Arc<Handler>, listener: &Listener) -> Service {
    match listener {
        Listener::Own(_) => Service::new(move |request| handler.clone().answer(request)),
        Listener::Node(_) => Service::new(move |request| {
            let answer = handler.catalog.resources.runtime.spawn(handler.clone().answer(request));
            let answer = AbortOnDropHandle::new(answer);
            async {
                answer.await.unwrap_or_else(|_| text(StatusCode::SERVICE_UNAVAILABLE, "The gateway has stopped.\n"))
            }
        }),
    }
}

/// Frees what idle videos hold, and keeps the record of the port fresh while players read from it.
async fn upkeep(handler: Arc<Handler>, last_port: Option<LastPort>) {
    let resources = &handler.catalog.resources;
    loop {
        let sent_before = resources.metrics.sent_bytes.get();
        tokio::time::sleep(UPKEEP_INTERVAL).await;
        handler.catalog.trim();
        resources.cache.close_files();
        if let Some((record, port)) = last_port.clone().zip(handler.base.port())
            && resources.metrics.sent_bytes.get() != sent_before
        {
            tokio::task::spawn_blocking(move || record.write(port));
        }
    }
}
