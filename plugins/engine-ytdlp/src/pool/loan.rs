//! How a job gets a worker, or learns why it has none.

use crate::provisioner::HOW_TO_INSTALL;
use crate::worker::Worker;
use meshdog_core::config::Span;
use meshdog_core::protocol::reason;
use meshdog_core::video::Outcome;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

/// Why no worker replied to a job.
#[derive(Clone, Copy, Debug)]
pub enum Failure {
    /// The job could not start at once, for this reason.
    Busy(&'static str),
    /// There is no yt-dlp that starts.
    Missing,
    /// The job took longer than this.
    TimedOut(Span),
    /// Two workers died of it.
    Crashed,
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        let failed = |message| Self::Refused { reason: reason::ALL_CONFIGS_FAILED, message };
        match failure {
            Failure::Busy(why) => Self::Refused { reason: reason::NODE_BUSY, message: why.into() },
            Failure::Missing => Self::Pass(Some(format!("There is no working yt-dlp. {HOW_TO_INSTALL}"))),
            Failure::TimedOut(limit) => failed(format!("yt-dlp gave no answer in {}.", String::from(limit))),
            Failure::Crashed => failed("yt-dlp ended in the middle of the job, twice.".into()),
        }
    }
}

/// A job's request for a worker.
pub struct Waiter {
    pub reply: oneshot::Sender<Result<Loan, Failure>>,
    pub is_patient: bool,
    pub since: Instant,
}

/// The end of the loan with that id, and its worker unless that was lost.
pub struct Return {
    pub id: u64,
    pub worker: Option<Worker>,
}

/// A worker on loan to a job. It goes back when this is dropped, even in the middle of the job.
pub struct Loan {
    pub id: u64,
    pub worker: Option<Worker>,
    /// It holds at most one message for each loan.
    pub returns: mpsc::UnboundedSender<Return>,
}

impl Loan {
    /// Kills the worker.
    pub fn discard(mut self) {
        self.worker = None;
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let _ = self.returns.send(Return { id: self.id, worker: self.worker.take() });
    }
}
