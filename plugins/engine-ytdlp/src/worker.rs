//! One warm yt-dlp process. The Python in `worker/` is the other side of the conversation.

use crate::folder::Scratch;
use crate::greeting::Greeting;
use crate::plugin::Plugin;
use crate::process::Process;
use crate::program::Program;
use crate::solver::Solver;
use crate::solver::runtime::{Challenges, Prepared};
use meshdog_core::Result;
use meshdog_core::anyhow::{Context, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Instant;

const MAX_PROBLEMS: usize = 16;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Said {
    Ready(Greeting),
    Problem(String),
    Ask(Value),
    Solve(Challenges),
    Prepared(Prepared),
    Done { reply: Box<RawValue>, has_grown: bool },
}

/// Dropping a worker kills it.
pub struct Worker {
    process: Process,
    plugin: Arc<Plugin>,
    pub program: Arc<Program>,
    pub greeting: Greeting,
    /// What it has found that the user must mend. These may name local files.
    pub problems: Vec<String>,
    pub started: Instant,
    pub jobs: u32,
    pub has_grown: bool,
    /// Whether it was left in the middle of a job, which must be [cancelled](Self::cancel) before the next.
    pub is_mid_job: bool,
    _temporary: Scratch,
}

impl Worker {
    pub fn new(process: Process, program: Arc<Program>, plugin: Arc<Plugin>, temporary: Scratch) -> Self {
        Self {
            process,
            plugin,
            program,
            greeting: Greeting::default(),
            problems: Vec::new(),
            started: Instant::now(),
            jobs: 0,
            has_grown: false,
            is_mid_job: false,
            _temporary: temporary,
        }
    }

    /// Gives it its options, and waits until it is warm.
    pub async fn greet(&mut self, setup: Value) -> Result<()> {
        self.process.send(&json!({ "setup": setup })).await?;
        self.greeting = loop {
            match self.receive().await? {
                Said::Ready(greeting) => break greeting,
                Said::Ask(_) | Said::Solve(_) => self.answer(Value::Null).await?,
                _ => {}
            }
        };
        Ok(())
    }

    /// Has the config at index `config` work on `request`. After an error the worker is of no more use.
    pub async fn run<T: DeserializeOwned, Q: DeserializeOwned, F: Future<Output = Value>>(
        &mut self,
        config: usize,
        request: &impl Serialize,
        answer: &impl Fn(Q) -> F,
        solver: &Solver,
    ) -> Result<T> {
        self.jobs = self.jobs.saturating_add(1);
        self.is_mid_job = true;
        self.process.send(&json!({ "job": { "config": config, "request": request } })).await?;
        loop {
            match self.receive().await? {
                Said::Ask(question) => {
                    let answering = answer(serde_json::from_value(question)?);
                    self.answer(answering.await).await?;
                }
                Said::Solve(challenges) => self.answer(solver.solve(&self.greeting, challenges).await).await?,
                Said::Prepared(player) => solver.keep(&self.greeting, player),
                Said::Done { reply, .. } => return Ok(serde_json::from_str(reply.get())?),
                Said::Ready(_) | Said::Problem(_) => bail!("it spoke out of turn"),
            }
        }
    }

    /// Tells it to give up its job, and waits until it has.
    pub async fn cancel(&mut self) -> Result<()> {
        self.process.send(&json!({ "cancel": null })).await?;
        while self.is_mid_job {
            self.receive().await?;
        }
        Ok(())
    }

    pub fn is_alive(&mut self) -> bool {
        self.process.tree.is_alive()
    }

    /// False once its files have been deleted. Python loads them as it needs them, so jobs would fail.
    pub async fn has_its_files(&self) -> bool {
        self.plugin.exists().await
            && (!self.program.is_managed() || tokio::fs::metadata(&self.program.path).await.is_ok())
    }

    /// Kills it, and waits for that.
    pub async fn end(self) {
        self.process.tree.end().await;
    }

    async fn answer(&mut self, answer: Value) -> Result<()> {
        self.process.send(&json!({ "answer": answer })).await
    }

    /// The next thing that it says, apart from its problems. What it tells of its own state is noted here.
    async fn receive(&mut self) -> Result<Said> {
        loop {
            let line = self.process.stdout.next().await.context("it ended")?;
            // What yt-dlp or another plugin prints before ours takes over is not for us.
            if !line.starts_with('{') {
                continue;
            }
            match serde_json::from_str(&line)? {
                Said::Problem(problem) => {
                    if self.problems.len() < MAX_PROBLEMS && !self.problems.contains(&problem) {
                        self.problems.push(problem);
                    }
                }
                done @ Said::Done { has_grown, .. } => {
                    self.has_grown = has_grown;
                    self.is_mid_job = false;
                    return Ok(done);
                }
                other => return Ok(other),
            }
        }
    }
}
