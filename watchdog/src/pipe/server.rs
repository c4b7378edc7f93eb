//! Accepting the pipe's callers.

use super::system::Listener;
use anyhow::Context;
use meshdog_core::lines::LineServer;
use meshdog_core::{Dispatcher, Result, Throttle};
use std::path::Path;
use std::time::Duration;
use tokio::time::sleep;
use tracing::warn;

const ACCEPT_PAUSE: Duration = Duration::from_millis(10);

/// A pipe that has been claimed. Callers queue until it is served.
pub struct Pipe(Listener);

impl Pipe {
    pub fn bind(path: &Path) -> Result<Self> {
        Listener::bind(path).map(Self).with_context(|| format!("cannot serve the pipe {}", path.display()))
    }

    /// Serves until the process begins to stop. Callers that are still owed an answer are among its tasks.
    pub async fn serve(mut self, dispatcher: Dispatcher) {
        let server = LineServer::new(dispatcher.clone());
        dispatcher.context().shutdown.run_until_cancelled(self.accept_all(&server)).await;
        server.shed(usize::MAX);
    }

    async fn accept_all(&mut self, server: &LineServer) {
        let mut complaints = Throttle::default();
        loop {
            match self.0.accept().await {
                Ok(caller) => server.spawn(caller),
                Err(error) => {
                    if complaints.allows() {
                        warn!("cannot accept a caller: {error}");
                    }
                    // Descriptors have probably run out, and callers that say nothing have the least claim to theirs.
                    if server.shed(16) { tokio::task::yield_now().await } else { sleep(ACCEPT_PAUSE).await }
                }
            }
        }
    }
}
