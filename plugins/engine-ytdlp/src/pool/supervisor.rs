//! Keeps as many workers as the load needs: at least one while callers are expected, and otherwise none.

use crate::pool::host::Host;
use crate::pool::loan::{Failure, Loan, Return, Waiter};
use crate::pool::problems::Problems;
use crate::provisioner::Provisioner;
use crate::report::Report;
use crate::solver::Solver;
use crate::worker::Worker;
use meshdog_core::Result;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

/// Starting Python takes a core for a second, so the watchdog's own start and first answer go first.
const HEAD_START: Duration = Duration::from_millis(500);
/// How long jobs are turned away after a worker has failed to start.
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// How long a job may take before a worker is started for whichever comes next.
const SLOW_JOB: Duration = Duration::from_secs(3);
/// A worker that can give up its job at all does so within this time, so another job may wait for that.
const QUICK_CANCEL: Duration = Duration::from_millis(500);
/// How long a worker has to give up its job before it counts as hung.
const CANCEL_LIMIT: Duration = Duration::from_secs(5);
/// How often the limits on time are looked at, with and without jobs.
const BUSY_TICK: Duration = Duration::from_millis(100);
const IDLE_TICK: Duration = Duration::from_secs(30);

struct Idle {
    worker: Worker,
    since: Instant,
}

struct Lent {
    is_worn: bool,
    since: Instant,
}

pub struct Supervisor {
    provisioner: Arc<Provisioner>,
    solver: Solver,
    host: Host,
    waiting: VecDeque<Waiter>,
    /// The one with the latest job comes last, and takes the next. The others then stay idle, and are let go.
    idle: Vec<Idle>,
    lent: HashMap<u64, Lent>,
    loans_made: u64,
    cancelling: JoinSet<Option<Worker>>,
    last_cancel: Instant,
    starting: JoinSet<Result<Worker>>,
    last_start: Instant,
    failed_at: Option<Instant>,
    /// The last sign of a caller or a game.
    needed_at: Instant,
    is_solver_cold: bool,
    problems: Problems,
}

impl Supervisor {
    pub fn new(provisioner: Arc<Provisioner>, solver: Solver, host: Host) -> Self {
        Self {
            provisioner,
            solver,
            host,
            waiting: VecDeque::new(),
            idle: Vec::new(),
            lent: HashMap::new(),
            loans_made: 0,
            cancelling: JoinSet::new(),
            last_cancel: Instant::now(),
            starting: JoinSet::new(),
            last_start: Instant::now(),
            failed_at: None,
            needed_at: Instant::now(),
            is_solver_cold: true,
            problems: Problems::default(),
        }
    }

    pub async fn run(mut self, mut requests: mpsc::Receiver<Waiter>, stop: CancellationToken) {
        if let Ok(first) = timeout(HEAD_START, stop.run_until_cancelled(requests.recv())).await {
            let Some(Some(first)) = first else { return };
            self.waiting.push_back(first);
        }
        self.needed_at = Instant::now();
        let provisioner = self.provisioner.clone();
        let refresh = self.host.refresh.clone();
        let mut activity = self.host.activity.subscribe();
        let (returns, mut returned) = mpsc::unbounded_channel();
        let mut update = Box::pin(provisioner.next_update(refresh.subscribe()));
        loop {
            let is_expecting = self.host.stays_warm || *activity.borrow_and_update() > 0;
            if is_expecting || self.demand() + self.starting.len() > 0 {
                self.needed_at = Instant::now();
            }
            let is_awake = self.needed_at.elapsed() < provisioner.options.keep_warm.0;
            if is_awake {
                self.balance(&returns);
            } else {
                self.idle.clear();
                self.is_solver_cold = true;
                update.set(provisioner.next_update(refresh.subscribe()));
            }
            self.host.idle.set(self.idle.len());
            self.host.busy.set(self.busy());
            self.host.starting.set(self.starting.len());
            let tick = self.tick();
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                Some(back) = returned.recv() => self.end_loan(back),
                Some(cancelled) = self.cancelling.join_next() => self.take_back(cancelled.ok().flatten()),
                Some(started) = self.starting.join_next() => {
                    self.admit(started.unwrap_or_else(|panic| Err(panic.into())));
                }
                request = requests.recv() => {
                    let Some(waiter) = request else { break };
                    self.needed_at = Instant::now();
                    self.waiting.push_back(waiter);
                }
                Ok(()) = activity.changed() => self.needed_at = Instant::now(),
                successor = &mut update, if is_awake => {
                    self.admit(Ok(successor));
                    update.set(provisioner.next_update(refresh.subscribe()));
                }
                () = sleep(tick), if is_awake => {}
            }
        }
        self.starting.shutdown().await;
        self.cancelling.shutdown().await;
        let back = std::iter::from_fn(|| returned.try_recv().ok()).filter_map(|it| it.worker);
        for worker in self.idle.drain(..).map(|it| it.worker).chain(back) {
            worker.end().await;
        }
    }

    fn tick(&self) -> Duration {
        let options = &self.provisioner.options;
        let until_sleep = options.keep_warm.0.saturating_sub(self.needed_at.elapsed());
        if self.demand() > 0 { BUSY_TICK } else { IDLE_TICK.min(options.idle_timeout.0).min(until_sleep) }
    }

    fn end_loan(&mut self, Return { id, worker }: Return) {
        self.lent.remove(&id);
        match worker {
            Some(mut worker) if worker.is_mid_job => {
                self.last_cancel = Instant::now();
                self.cancelling.spawn(async move {
                    timeout(CANCEL_LIMIT, worker.cancel()).await.ok()?.ok()?;
                    Some(worker)
                });
            }
            worker => self.take_back(worker),
        }
    }

    fn take_back(&mut self, worker: Option<Worker>) {
        if let Some(mut worker) = worker {
            self.problems.show(std::mem::take(&mut worker.problems));
            self.idle.push(Idle { worker, since: Instant::now() });
        }
    }

    fn admit(&mut self, started: Result<Worker>) {
        match &started {
            Err(error) if self.failed_at.is_none() => tracing::warn!("{error:#}"),
            Err(error) => tracing::debug!("{error:#}"),
            Ok(worker) => {
                self.problems.show(Report::of(worker).problems);
                if std::mem::take(&mut self.is_solver_cold) {
                    self.solver.warm_up(&worker.greeting);
                }
            }
        }
        self.failed_at = started.is_err().then(Instant::now);
        self.take_back(started.ok());
    }

    fn balance(&mut self, returns: &mpsc::UnboundedSender<Return>) {
        self.waiting.retain(|waiter| !waiter.reply.is_closed());
        self.retire();
        let size = usize::from(self.provisioner.options.workers.get());
        while self.busy() < size
            && !self.waiting.is_empty()
            && let Some(Idle { worker, .. }) = self.idle.pop()
        {
            self.lend(worker, returns.clone());
        }

        let needs_spare = self.lent.values().any(|loan| loan.since.elapsed() >= SLOW_JOB);
        let wanted = (self.demand() - self.almost_free() + usize::from(needs_spare)).clamp(1, size);
        while self.may_start() && self.fresh() + self.starting.len() < wanted {
            let provisioner = self.provisioner.clone();
            self.last_start = Instant::now();
            self.starting.spawn(async move { provisioner.start_worker().await });
        }
        self.turn_away();
    }

    /// Answers the jobs that have nothing to wait for.
    fn turn_away(&mut self) {
        let is_missing = self.busy() + self.starting.len() == 0;
        let start_wait = self.provisioner.options.start_wait.0;
        let is_almost_warm = !self.starting.is_empty() && self.last_start.elapsed() < start_wait;
        let is_expected = is_almost_warm || self.almost_free() > 0;
        let failure = match (is_missing, self.starting.is_empty()) {
            (true, _) => Failure::Missing,
            (false, true) => Failure::Busy("Every yt-dlp worker is busy."),
            (false, false) => Failure::Busy("yt-dlp is still starting."),
        };
        for waiter in std::mem::take(&mut self.waiting) {
            if !is_missing && (waiter.is_patient || (is_expected && waiter.since.elapsed() < start_wait)) {
                self.waiting.push_back(waiter);
            } else {
                let _ = waiter.reply.send(Err(failure));
            }
        }
    }

    /// The workers that have only just been told to cancel, and are as good as idle.
    fn almost_free(&self) -> usize {
        if self.last_cancel.elapsed() < QUICK_CANCEL { self.cancelling.len() } else { 0 }
    }

    /// Until a worker is known to start, they are tried one at a time, and after a failure only for a job.
    fn may_start(&self) -> bool {
        match self.failed_at {
            None => self.starting.is_empty() || self.provisioner.version().is_some(),
            Some(at) => self.starting.is_empty() && self.demand() > 0 && at.elapsed() >= RETRY_AFTER,
        }
    }

    /// Lets go of workers that are dead, long idle, or worn and succeeded.
    fn retire(&mut self) {
        self.idle.retain_mut(|it| it.worker.is_alive());
        if self.fresh() > 0 {
            self.idle.retain(|it| !self.provisioner.is_worn(&it.worker));
        }
        let idle_timeout = self.provisioner.options.idle_timeout.0;
        while self.idle.len() > 1 && self.idle[0].since.elapsed() >= idle_timeout {
            self.idle.remove(0);
        }
    }

    fn lend(&mut self, worker: Worker, returns: mpsc::UnboundedSender<Return>) {
        self.loans_made += 1;
        let id = self.loans_made;
        self.lent.insert(id, Lent { is_worn: self.provisioner.is_worn(&worker), since: Instant::now() });
        let loan = Loan { id, worker: Some(worker), returns };
        if let Some(waiter) = self.waiting.pop_front() {
            let _ = waiter.reply.send(Ok(loan));
        }
    }

    fn busy(&self) -> usize {
        self.lent.len() + self.cancelling.len()
    }

    fn demand(&self) -> usize {
        self.busy() + self.waiting.len()
    }

    /// The workers that need no successor.
    fn fresh(&self) -> usize {
        let idle = self.idle.iter().filter(|it| !self.provisioner.is_worn(&it.worker));
        idle.count() + self.lent.values().filter(|it| !it.is_worn).count() + self.cancelling.len()
    }
}
