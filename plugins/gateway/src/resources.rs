//! What all videos share.

use crate::cache::Cache;
use crate::fault::Result;
use crate::metrics::Metrics;
use crate::node::Node;
use crate::site::clients::Clients;
use std::sync::Arc;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

/// How many downloads may run for parts that no player has asked for yet.
const READS_AHEAD: usize = 32;

pub struct Resources {
    pub cache: Arc<Cache>,
    pub clients: Clients,
    pub node: Node,
    pub metrics: Metrics,
    /// The gateway's own threads.
    pub runtime: Handle,
    segments_in_memory: Semaphore,
    reads_ahead: Arc<Semaphore>,
}

impl Resources {
    pub fn new(cache: Cache, node: Node, metrics: Metrics, runtime: Handle) -> Self {
        Self {
            cache: Arc::new(cache),
            clients: Clients::new(node.clone()),
            node,
            metrics,
            segments_in_memory: Semaphore::new(runtime.metrics().num_workers()),
            reads_ahead: Arc::new(Semaphore::new(READS_AHEAD)),
            runtime,
        }
    }

    /// Runs work that holds a whole segment in memory: one at a time for each thread. It must not wait for a site.
    pub async fn with_segment_memory<T>(&self, work: impl Future<Output = T>) -> T {
        let _permit = self.segments_in_memory.acquire().await;
        work.await
    }

    /// Starts a download that nobody waits for, unless many run. If it fails, the player's own request tries again.
    pub fn read_ahead<T>(&self, download: impl Future<Output = Result<T>> + Send + 'static) {
        if let Ok(permit) = self.reads_ahead.clone().try_acquire_owned() {
            self.runtime.spawn(async move {
                let _permit = permit;
                let _ = download.await;
            });
        }
    }
}
