//! The task that carries out the plan.

use super::ReconnectOptions;
use super::plan::{Plan, Step};
use crate::session::Renegotiate;
use crate::{Dialler, OpenSession, Result};
use futures_util::future::{BoxFuture, OptionFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use tracing::{debug, warn};

/// A link that lives this long was good, even if it was never asked anything.
const GOOD_LIFETIME: Duration = Duration::from_secs(10);

/// What callers see of the supervisor.
#[derive(Default)]
pub struct View {
    session: Option<OpenSession>,
    /// See [`Plan::all_failed_since`].
    pub all_failed_since: Option<Instant>,
}

impl View {
    pub fn open_session(&self) -> Option<OpenSession> {
        self.session.as_ref().filter(|session| !session.is_closed()).cloned()
    }
}

pub struct Supervisor {
    dialler: Dialler,
    plan: Plan,
    dials: FuturesUnordered<BoxFuture<'static, (usize, Result<OpenSession>)>>,
    view: watch::Sender<View>,
    waiting: watch::Receiver<usize>,
}

impl Supervisor {
    pub fn new(
        dialler: Dialler,
        options: ReconnectOptions,
        view: watch::Sender<View>,
        waiting: watch::Receiver<usize>,
    ) -> Self {
        let plan = Plan::new(dialler.urls().len(), options, Instant::now());
        Self { dialler, plan, dials: FuturesUnordered::new(), view, waiting }
    }

    /// Runs until the process stops or the service is dropped.
    pub async fn run(mut self) {
        let shutdown = self.dialler.context().shutdown.clone();
        loop {
            let wake = self.start_dials();
            let session = self.view.borrow().session.clone();
            tokio::select! {
                biased;
                () = shutdown.cancelled() => return,
                Some(session) = OptionFuture::from(session.map(|session| async { session.closed().await; session })) => {
                    self.on_drop(&session);
                }
                Some((index, outcome)) = self.dials.next() => self.on_dial(index, outcome),
                changed = self.waiting.changed() => if changed.is_err() { return },
                Some(()) = OptionFuture::from(wake.map(sleep_until)) => {}
            }
        }
    }

    fn start_dials(&mut self) -> Option<Instant> {
        let a_caller_waits = *self.waiting.borrow_and_update() > 0;
        loop {
            match self.plan.next(Instant::now(), a_caller_waits) {
                Step::Dial(index) => {
                    self.dials.push(self.dialler.dial(index).map(move |end| (index, end)).boxed())
                }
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
                self.publish(Some(session));
            }
            Ok(_less_preferred) => {}
            Err(error) => {
                let url = &self.dialler.urls()[index];
                match self.plan.failed(index, error.is::<Renegotiate>(), Instant::now()) {
                    true => warn!("cannot reach {url} ({error:#}); trying again in the background"),
                    false => debug!("cannot reach {url} ({error:#})"),
                }
                let session = self.view.borrow().session.clone();
                self.publish(session);
            }
        }
    }

    fn on_drop(&mut self, session: &OpenSession) {
        self.plan.dropped(session.has_answered() || session.age() >= GOOD_LIFETIME, Instant::now());
        self.dialler.adopt(None);
        self.publish(None);
    }

    fn publish(&self, session: Option<OpenSession>) {
        self.view.send_replace(View { session, all_failed_since: self.plan.all_failed_since() });
    }
}
