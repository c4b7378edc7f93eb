//! The task that carries out the plan.

use super::ReconnectOptions;
use super::board::Board;
use super::plan::{Plan, Step};
use crate::session::Renegotiate;
use crate::{Dialler, OpenSession, Result};
use futures_util::future::{BoxFuture, OptionFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, sleep_until};
use tracing::{debug, warn};

/// A link that lives this long was good, even if it was never asked anything.
const GOOD_LIFETIME: Duration = Duration::from_secs(10);

pub struct Supervisor {
    dialler: Dialler,
    plan: Plan,
    dials: FuturesUnordered<BoxFuture<'static, (usize, Result<OpenSession>)>>,
    session: Option<OpenSession>,
    board: Arc<Board>,
}

impl Supervisor {
    pub fn new(dialler: Dialler, options: ReconnectOptions, board: Arc<Board>) -> Self {
        let plan = Plan::new(dialler.urls().len(), options, Instant::now());
        Self { dialler, plan, dials: FuturesUnordered::new(), session: None, board }
    }

    pub async fn run(mut self) {
        loop {
            let wake = self.start_dials();
            tokio::select! {
                biased;
                Some(()) = OptionFuture::from(self.session.as_ref().map(OpenSession::closed)) => self.on_drop(),
                Some((index, outcome)) = self.dials.next() => self.on_dial(index, outcome),
                () = self.board.caller_came.notified() => continue,
                Some(()) = OptionFuture::from(wake.map(sleep_until)) => continue,
            }
            self.board.post(self.session.clone(), self.plan.all_failed_since());
        }
    }

    fn start_dials(&mut self) -> Option<Instant> {
        loop {
            match self.plan.next(Instant::now(), self.board.a_caller_waits()) {
                Step::Dial(index) => self.dials.push(self.dialler.dial(index).map(move |end| (index, end)).boxed()),
                Step::WaitUntil(time) => return Some(time),
                Step::Wait => return None,
            }
        }
    }

    fn on_dial(&mut self, index: usize, outcome: Result<OpenSession>) {
        match outcome {
            Ok(session) if self.plan.welcomed(index) => {
                self.dialler.adopt(Some(&session));
                // The session that this replaces closes once its last request is answered.
                self.session = Some(session);
            }
            Ok(_less_preferred) => {}
            Err(error) => {
                let url = &self.dialler.urls()[index];
                match self.plan.failed(index, error.is::<Renegotiate>(), Instant::now()) {
                    true => warn!("cannot reach {url} ({error:#}); trying again in the background"),
                    false => debug!("cannot reach {url} ({error:#})"),
                }
            }
        }
    }

    fn on_drop(&mut self) {
        let was_good =
            self.session.take().is_some_and(|session| session.has_answered() || session.age() >= GOOD_LIFETIME);
        self.plan.dropped(was_good, Instant::now());
        self.dialler.adopt(None);
    }
}
