//! Runs jobs on warm workers, or says at once that it cannot.

pub mod host;
mod loan;
mod problems;
mod supervisor;

pub use loan::Failure;

use crate::options::{Invocation, Options};
use crate::pool::host::Host;
use crate::pool::loan::{Loan, Waiter};
use crate::pool::supervisor::Supervisor;
use crate::provisioner::Provisioner;
use crate::solver::Solver;
use crate::solver::players::Players;
use meshdog_core::video::Job;
use meshdog_core::{Result, lock};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

/// A handle on the tasks that own the workers and the solver. They end with it.
pub struct Pool {
    provisioner: Arc<Provisioner>,
    /// The supervisor takes it when it starts.
    host: Mutex<Host>,
    tasks: OnceLock<Tasks>,
    stop: CancellationToken,
}

struct Tasks {
    waiters: mpsc::Sender<Waiter>,
    solver: Solver,
}

impl Pool {
    /// This starts nothing. With `enforce_addresses`, workers ask before they connect.
    pub fn new(options: Options, data_dir: &Path, enforce_addresses: bool, host: Host) -> Result<Self> {
        Ok(Self {
            provisioner: Arc::new(Provisioner::new(options, data_dir, enforce_addresses)?),
            host: Mutex::new(host),
            tasks: OnceLock::new(),
            stop: CancellationToken::new(),
        })
    }

    /// The most jobs at once.
    pub fn size(&self) -> usize {
        self.provisioner.options.workers.get().into()
    }

    /// The version of yt-dlp, once a worker has started.
    pub fn version(&self) -> Option<String> {
        self.provisioner.version()
    }

    /// The configs that each worker has, in the order to try.
    pub fn configs(&self) -> &[Invocation] {
        &self.provisioner.launcher.configs
    }

    /// The player scripts that the solver has prepared.
    pub fn players(&self) -> Players {
        Players(self.provisioner.home.join("players"))
    }

    /// Begins to warm a worker.
    pub fn start(&self) {
        self.tasks();
    }

    /// Ends the idle workers, the solver and any install. A worker on loan ends with its job.
    pub async fn stop(&self) {
        self.stop.cancel();
        if let Some(tasks) = self.tasks.get() {
            tasks.waiters.closed().await;
            tasks.solver.stopped().await;
        }
    }

    /// Has a worker's config at index `config` work on `request`, with `answer` answering its questions.
    /// Dropping the future cancels the job and keeps the worker.
    pub async fn run<T: DeserializeOwned, Q: DeserializeOwned, F: Future<Output = Value>>(
        &self,
        job: &Job,
        config: usize,
        request: &impl Serialize,
        answer: impl Fn(Q) -> F,
    ) -> Result<T, Failure> {
        let limit = self.provisioner.options.timeout;
        // A worker may have died while it was idle, through no fault of this job.
        for _ in 0..2 {
            let mut loan = self.borrow(job).await?;
            let worker = loan.worker.as_mut().ok_or(Failure::Missing)?;
            match timeout(limit.0, worker.run(config, request, &answer, &self.tasks().solver)).await {
                Ok(Ok(reply)) => return Ok(reply),
                Ok(Err(error)) => tracing::debug!("a yt-dlp worker was lost: {error:#}"),
                Err(_) => return Err(Failure::TimedOut(limit)),
            }
            loan.discard();
        }
        Err(Failure::Crashed)
    }

    async fn borrow(&self, job: &Job) -> Result<Loan, Failure> {
        // Even a job that is turned away wakes the pool, or an update that it calls for would never be made.
        let waiters = &self.tasks().waiters;
        if job.is_patient && self.version().is_none() {
            job.log("info", "Waiting for yt-dlp to start; the first time, it may be installed first.");
        }
        // Every worker may have lost its files, but not their successor too.
        for _ in 0..=self.size() {
            let (reply, lent) = oneshot::channel();
            let waiter = Waiter { reply, is_patient: job.is_patient, since: Instant::now() };
            waiters.send(waiter).await.map_err(|_| Failure::Missing)?;
            let loan = tokio::select! {
                biased;
                why = self.provisioner.unfit(), if !job.is_patient => return Err(Failure::Busy(why)),
                lent = lent => lent.unwrap_or(Err(Failure::Missing))?,
            };
            match &loan.worker {
                Some(worker) if worker.has_its_files().await => return Ok(loan),
                _ => loan.discard(),
            }
        }
        Err(Failure::Missing)
    }

    fn tasks(&self) -> &Tasks {
        self.tasks.get_or_init(|| {
            let solver = Solver::start(self.players(), self.provisioner.options.keep_warm.0, self.stop.clone());
            let host = std::mem::take(&mut *lock(&self.host));
            let (waiters, requests) = mpsc::channel(self.size());
            let supervisor = Supervisor::new(self.provisioner.clone(), solver.clone(), host);
            tokio::spawn(supervisor.run(requests, self.stop.clone()));
            Tasks { waiters, solver }
        })
    }
}
