//! The node that the gateway belongs to.

use crate::fault::Result;
use meshdog_core::video::{Job, NodeHandle, Outcome};
use meshdog_engine_common::AddressRule;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

#[derive(Clone)]
pub struct Node {
    pub handle: NodeHandle,
    /// The threads that its engines belong to.
    pub runtime: Handle,
}

impl Node {
    /// Offers `job` to the engines.
    pub async fn extract(&self, job: Job) -> Result<Outcome> {
        let handle = self.handle.clone();
        self.run(async move { handle.extract(job).await }).await
    }

    /// The rule on private addresses, as the config stands now.
    pub fn rule(&self) -> AddressRule {
        self.handle.policy().into()
    }

    /// Runs `work` on the node's runtime. Name lookups go there, so that slow ones cannot take the few threads that
    /// read the cache.
    pub async fn run<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Result<T> {
        Ok(AbortOnDropHandle::new(self.runtime.spawn(work)).await?)
    }
}
