//! Keeps as many workers as the load needs, and never fewer than one.

use crate::reply::Verdict;
use crate::supply::Supply;
use crate::worker::Worker;
use meshdog_core::Result;
use meshdog_core::anyhow::Context;
use meshdog_core::video::Job;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

/// Starting Python takes a core for a second, so the watchdog's own start and first answer go first.
const HEAD_START: Duration = Duration::from_millis(500);
/// How long jobs are turned away after a worker has failed to start.
const RETRY_AFTER: Duration = Duration::from_secs(5);
const RETURN_GRACE: Duration = Duration::from_millis(50);
const CHECK_INTERVAL: Duration = Duration::from_secs(30);

/// A job's request for a worker. It is dropped if none can be started.
type Waiter = oneshot::Sender<Loan>;

/// A handle on the task that owns the workers. That task ends with it.
pub struct Pool {
    waiters: mpsc::Sender<Waiter>,
    stop: CancellationToken,
}

impl Pool {
    pub fn start(supply: Arc<Supply>) -> Self {
        let (waiters, requests) = mpsc::channel(supply.options.workers.get().into());
        let stop = CancellationToken::new();
        tokio::spawn(Keeper::new(supply).run(requests, stop.clone()));
        Self { waiters, stop }
    }

    /// Waits for a worker. `None` if there is no yt-dlp that starts.
    pub async fn borrow(&self) -> Option<Loan> {
        let (waiter, loan) = oneshot::channel();
        self.waiters.send(waiter).await.ok()?;
        loan.await.ok()
    }

    /// Ends the idle workers and any install. A worker on loan ends with its job.
    pub async fn stop(&self) {
        self.stop.cancel();
        self.waiters.closed().await;
    }
}

/// A worker on loan to a job. It goes back when this is dropped, unless that is in the middle of the job.
pub struct Loan {
    worker: Option<Worker>,
    back: Option<oneshot::Sender<Worker>>,
}

impl Loan {
    pub async fn resolve(mut self, job: &Job, config: usize) -> Result<Verdict> {
        let mut worker = self.worker.take().context("the loan is empty")?;
        let verdict = worker.resolve(job, config).await?;
        self.worker = Some(worker);
        Ok(verdict)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some((worker, back)) = self.worker.take().zip(self.back.take()) {
            let _ = back.send(worker);
        }
    }
}

struct Keeper {
    supply: Arc<Supply>,
    waiting: VecDeque<Waiter>,
    /// With the time of their last job, the latest last. The others then stay idle, and are let go.
    idle: Vec<(Worker, Instant)>,
    lent: JoinSet<Option<Worker>>,
    /// Worn workers on loan are counted apart, since each needs a successor.
    lent_worn: JoinSet<Option<Worker>>,
    starting: JoinSet<Result<Worker>>,
    failed_at: Option<Instant>,
}

impl Keeper {
    fn new(supply: Arc<Supply>) -> Self {
        let (waiting, idle, lent, lent_worn, starting, failed_at) = Default::default();
        Self { supply, waiting, idle, lent, lent_worn, starting, failed_at }
    }

    async fn run(mut self, mut requests: mpsc::Receiver<Waiter>, stop: CancellationToken) {
        if let Ok(first) = timeout(HEAD_START, stop.run_until_cancelled(requests.recv())).await {
            let Some(Some(first)) = first else { return };
            self.waiting.push_back(first);
        }
        let supply = self.supply.clone();
        let mut update = Box::pin(supply.next_update());
        loop {
            self.balance();
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                Some(back) = self.lent.join_next() => self.take_back(back.ok().flatten()),
                Some(back) = self.lent_worn.join_next() => self.take_back(back.ok().flatten()),
                Some(started) = self.starting.join_next() => {
                    self.admit(started.unwrap_or_else(|panic| Err(panic.into())));
                }
                request = requests.recv() => match request {
                    Some(waiter) => self.waiting.push_back(waiter),
                    None => break,
                },
                () = &mut update => update.set(supply.next_update()),
                () = sleep(CHECK_INTERVAL.min(supply.options.idle_timeout.0)) => {}
            }
        }
        self.starting.shutdown().await;
        // A worker whose job has just ended is still on its way back.
        while let Ok(Some(back)) = timeout(RETURN_GRACE, self.lent.join_next()).await {
            self.take_back(back.ok().flatten());
        }
        for (worker, _) in self.idle {
            worker.family.end().await;
        }
    }

    fn take_back(&mut self, worker: Option<Worker>) {
        self.idle.extend(worker.map(|worker| (worker, Instant::now())));
    }

    fn admit(&mut self, started: Result<Worker>) {
        match &started {
            Err(error) if self.failed_at.is_none() => tracing::warn!("{error:#}"),
            Err(error) => tracing::debug!("{error:#}"),
            Ok(_) => {}
        }
        self.failed_at = started.is_err().then(Instant::now);
        self.take_back(started.ok());
    }

    fn balance(&mut self) {
        self.waiting.retain(|waiter| !waiter.is_closed());
        self.retire();
        let size = usize::from(self.supply.options.workers.get());
        while self.busy() < size
            && !self.waiting.is_empty()
            && let Some((worker, _)) = self.idle.pop()
        {
            self.lend(worker);
        }

        while self.may_start() && self.fresh() + self.starting.len() < self.demand().clamp(1, size) {
            let supply = self.supply.clone();
            self.starting.spawn(async move { supply.start_worker().await });
        }
        if self.busy() + self.starting.len() == 0 {
            self.waiting.clear();
        }
    }

    /// Until a worker is known to start, they are tried one at a time, and after a failure only for a job.
    fn may_start(&self) -> bool {
        match self.failed_at {
            None => self.starting.is_empty() || self.supply.version().is_some(),
            Some(at) => self.starting.is_empty() && self.demand() > 0 && at.elapsed() >= RETRY_AFTER,
        }
    }

    /// Lets go of workers that are dead, long idle, or worn and succeeded.
    fn retire(&mut self) {
        self.idle.retain_mut(|(worker, _)| worker.family.is_alive());
        if self.fresh() > 0 {
            self.idle.retain(|(worker, _)| !self.supply.is_worn(worker));
        }
        let idle_timeout = self.supply.options.idle_timeout.0;
        while self.idle.len() > 1 && self.idle[0].1.elapsed() >= idle_timeout {
            self.idle.remove(0);
        }
    }

    fn lend(&mut self, worker: Worker) {
        let (back, returned) = oneshot::channel();
        let loans = if self.supply.is_worn(&worker) { &mut self.lent_worn } else { &mut self.lent };
        loans.spawn(async { returned.await.ok() });
        let loan = Loan { worker: Some(worker), back: Some(back) };
        if let Some(waiter) = self.waiting.pop_front() {
            let _ = waiter.send(loan);
        }
    }

    fn busy(&self) -> usize {
        self.lent.len() + self.lent_worn.len()
    }

    fn demand(&self) -> usize {
        self.busy() + self.waiting.len()
    }

    fn fresh(&self) -> usize {
        self.lent.len() + self.idle.iter().filter(|(it, _)| !self.supply.is_worn(it)).count()
    }
}
