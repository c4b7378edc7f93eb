//! Solves YouTube's JavaScript challenges for all workers, in one runtime that keeps the player scripts loaded.
//!
//! It is only ever a short cut. A worker that gets no answer here has yt-dlp solve the challenge in its usual way,
//! and hands over the script that this prepared. `worker/solver.py` is that side.

pub mod players;
pub mod runtime;

use crate::greeting::{Greeting, JsRuntime};
use crate::solver::players::Players;
use crate::solver::runtime::{Challenges, Prepared, Runtime, SUPPORTED};
use meshdog_core::Result;
use serde_json::Value;
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

const MAX_QUEUED: usize = 16;
/// Starting the runtime and loading a script take a small part of this, even on a busy machine.
const TIME_LIMIT: Duration = Duration::from_secs(5);
/// How long no job is made to wait for the runtime after it has hung.
const PAUSE_AFTER_HANG: Duration = Duration::from_secs(10 * 60);

enum Task {
    WarmUp,
    Solve(Challenges, oneshot::Sender<Value>),
    Keep(Prepared),
}

/// A handle on the task that owns the runtime.
#[derive(Clone)]
pub struct Solver(mpsc::Sender<(JsRuntime, Task)>);

impl Solver {
    /// A runtime is started when it has work, and ends after `idle_timeout`.
    pub fn start(players: Players, idle_timeout: Duration, stop: CancellationToken) -> Self {
        let (tasks, queue) = mpsc::channel(MAX_QUEUED);
        let state = State { players, runtime: None, hung_at: None };
        tokio::spawn(state.run(queue, idle_timeout, stop));
        Self(tasks)
    }

    /// Loads the newest stored script, if there is one, in the background.
    pub fn warm_up(&self, worker: &Greeting) {
        self.submit(worker, Task::WarmUp);
    }

    /// The results, or null if yt-dlp is to find them.
    pub async fn solve(&self, worker: &Greeting, challenges: Challenges) -> Value {
        let (reply, results) = oneshot::channel();
        self.submit(worker, Task::Solve(challenges, reply));
        results.await.unwrap_or_default()
    }

    /// Stores and loads `player`, in the background.
    pub fn keep(&self, worker: &Greeting, player: Prepared) {
        self.submit(worker, Task::Keep(player));
    }

    /// Waits until it has stopped, and its runtime has ended.
    pub async fn stopped(&self) {
        self.0.closed().await;
    }

    fn submit(&self, worker: &Greeting, task: Task) {
        let program = SUPPORTED.iter().find_map(|name| worker.js_runtimes.iter().find(|it| it.name == *name));
        if let Some(program) = program.filter(|_| worker.has_solver) {
            let _ = self.0.try_send((program.clone(), task));
        }
    }
}

struct State {
    players: Players,
    runtime: Option<Runtime>,
    hung_at: Option<Instant>,
}

impl State {
    async fn run(
        mut self,
        mut queue: mpsc::Receiver<(JsRuntime, Task)>,
        idle_timeout: Duration,
        stop: CancellationToken,
    ) {
        let serve = async {
            loop {
                match timeout(idle_timeout, queue.recv()).await {
                    Ok(Some((program, task))) => self.attempt(&program, task).await,
                    Ok(None) => break,
                    Err(_) => self.end_runtime().await,
                }
            }
        };
        stop.run_until_cancelled(serve).await;
        self.end_runtime().await;
    }

    async fn attempt(&mut self, program: &JsRuntime, task: Task) {
        if self.hung_at.is_some_and(|at| at.elapsed() < PAUSE_AFTER_HANG) {
            return;
        }
        let carries_script = !matches!(task, Task::Solve(..));
        let outcome = timeout(TIME_LIMIT, self.perform(program, task)).await;
        if carries_script {
            tokio::task::spawn_blocking(release_free_memory);
        }
        self.hung_at = outcome.is_err().then(Instant::now);
        if let Err(error) = outcome.unwrap_or_else(|late| Err(late.into())) {
            tracing::debug!("the warm JavaScript runtime failed: {error:#}");
            self.end_runtime().await;
        }
    }

    async fn perform(&mut self, program: &JsRuntime, task: Task) -> Result<()> {
        // An update of yt-dlp brings another runtime.
        self.runtime.take_if(|it| it.program != *program || !it.is_alive());
        match task {
            Task::WarmUp => {
                if let Some(player) = self.players.read_newest().await {
                    self.load(program, &player).await?;
                }
            }
            Task::Solve(challenges, reply) => {
                let _ = reply.send(self.solve(program, &challenges).await?.unwrap_or_default());
            }
            Task::Keep(player) => {
                // This comes first, since a `meshdog resolve` with no watchdog ends before the script has loaded.
                if let Err(error) = self.players.write(&player).await {
                    tracing::debug!("a player script could not be stored: {error:#}");
                }
                self.load(program, &player).await?;
            }
        }
        Ok(())
    }

    async fn solve(&mut self, program: &JsRuntime, challenges: &Challenges) -> Result<Option<Value>> {
        if let Some(runtime) = &mut self.runtime
            && let Some(results) = runtime.solve(challenges).await?
        {
            return Ok(Some(results));
        }
        let Some(player) = self.players.read(&challenges.player).await else { return Ok(None) };
        self.load(program, &player).await?;
        self.runtime(program).await?.solve(challenges).await
    }

    async fn load(&mut self, program: &JsRuntime, player: &Prepared) -> Result<()> {
        if !self.runtime(program).await?.load(player).await? {
            self.players.remove(&player.player).await;
        }
        Ok(())
    }

    async fn runtime(&mut self, program: &JsRuntime) -> Result<&mut Runtime> {
        let runtime = match self.runtime.take() {
            Some(running) => running,
            None => Runtime::start(program).await?,
        };
        Ok(self.runtime.insert(runtime))
    }

    async fn end_runtime(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.end().await;
        }
    }
}

/// glibc keeps what the copies of a player script took, which is as much again as the rest of a watchdog.
fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and may be called from any thread.
    unsafe {
        libc::malloc_trim(0);
    }
}
