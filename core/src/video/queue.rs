//! One engine, behind a queue that is fair between clients.

use super::engine::{Engine, Outcome};
use super::job::Job;
use crate::panics::guard_future;
use crate::protocol::reason;
use crate::request::Client;
use crate::session::node::limits::Limits;
use crate::sync::WeakMap;
use futures_util::future::OptionFuture;
use std::sync::{Arc, Once};
use tokio::sync::{Mutex, Semaphore};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;

/// It lasts through each reload that leaves the engine's options as they are. Dropping it stops the engine.
pub struct EngineQueue {
    pub name: &'static str,
    pub engine: Arc<dyn Engine>,
    started: Once,
    running: Semaphore,
    /// Each waiting job holds a clone.
    waiting: Arc<()>,
    /// How many jobs one client may have running.
    share: usize,
    lanes: WeakMap<Client, Lane>,
    tasks: TaskTracker,
}

/// One client's way into the queue.
struct Lane {
    share: Semaphore,
    /// Held while waiting, so that a client has one job in the line at a time: a round robin.
    turn: Mutex<()>,
}

impl EngineQueue {
    pub fn new(name: &'static str, engine: Arc<dyn Engine>, tasks: TaskTracker) -> Self {
        let slots = engine.concurrency().clamp(1, Semaphore::MAX_PERMITS);
        Self {
            name,
            engine,
            started: Once::new(),
            running: Semaphore::new(slots),
            waiting: Arc::default(),
            share: (slots - slots.div_ceil(4)).max(1),
            lanes: WeakMap::new(),
            tasks,
        }
    }

    pub fn start(&self) {
        self.started.call_once(|| self.engine.start());
    }

    /// Runs `job` once a slot is free. `client` is `None` on this machine, which may take every slot.
    pub async fn run(&self, job: &Job, client: Option<&Client>, limits: &Limits) -> Outcome {
        let busy = || Outcome::Refused { reason: reason::NODE_BUSY, message: "The node has too much to do.".into() };
        let waiting = self.waiting.clone();
        if Arc::strong_count(&waiting) - 1 > limits.queue.get() as usize {
            return busy();
        }
        let lane = client.map(|client| self.lane_of(client));
        let slot = async {
            let _turn = OptionFuture::from(lane.as_ref().map(|lane| lane.turn.lock())).await;
            let share = OptionFuture::from(lane.as_ref().map(|lane| lane.share.acquire())).await;
            (share, self.running.acquire().await)
        };
        let slot = if job.is_patient { Ok(slot.await) } else { timeout(limits.queue_wait.0, slot).await };
        let Ok((_share, Ok(_slot))) = slot else { return busy() };
        drop(waiting);
        self.start();
        guard_future(self.name, self.engine.resolve(job)).await.unwrap_or_else(|_| Outcome::Refused {
            reason: reason::INTERNAL_ERROR,
            message: "An engine failed; the node's log says why.".into(),
        })
    }

    fn lane_of(&self, client: &Client) -> Arc<Lane> {
        let new_lane = || Lane { share: Semaphore::new(self.share), turn: Mutex::default() };
        self.lanes.get_or_insert_with(client.clone(), new_lane)
    }

    /// Stops the engine, if it was started.
    pub async fn stop(&self) {
        if self.started.is_completed() && !self.running.is_closed() {
            self.running.close();
            self.engine.stop().await;
        }
    }
}

impl Drop for EngineQueue {
    fn drop(&mut self) {
        if self.started.is_completed()
            && !self.running.is_closed()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let engine = self.engine.clone();
            self.tasks.spawn_on(async move { engine.stop().await }, &runtime);
        }
    }
}
