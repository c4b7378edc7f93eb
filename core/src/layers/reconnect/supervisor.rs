//! The task that carries out the schedule.

use super::schedule::{DialSchedule, Next, ReconnectOptions};
use super::slot::SessionSlot;
use crate::session::watchdog::dialler::Dialler;
use crate::session::watchdog::handshake::Renegotiate;
use crate::session::watchdog::requests::OpenSession;
use anyhow::Result;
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
    schedule: DialSchedule,
    dials: FuturesUnordered<BoxFuture<'static, (usize, Result<OpenSession>)>>,
    session: Option<OpenSession>,
    slot: Arc<SessionSlot>,
}

impl Supervisor {
    pub fn new(dialler: Dialler, options: ReconnectOptions, slot: Arc<SessionSlot>) -> Self {
        let schedule = DialSchedule::new(dialler.urls().len(), options, Instant::now());
        Self { dialler, schedule, dials: FuturesUnordered::new(), session: None, slot }
    }

    pub async fn run(mut self) {
        loop {
            let wake = self.start_dials();
            tokio::select! {
                biased;
                Some(()) = OptionFuture::from(self.session.as_ref().map(OpenSession::closed)) => self.on_drop(),
                Some((index, outcome)) = self.dials.next() => self.on_dial(index, outcome),
                () = self.slot.caller_came.notified() => continue,
                Some(()) = OptionFuture::from(wake.map(sleep_until)) => continue,
            }
            self.slot.post(self.session.clone(), self.schedule.all_failed_since());
        }
    }

    fn start_dials(&mut self) -> Option<Instant> {
        loop {
            match self.schedule.next(Instant::now(), self.slot.a_caller_waits()) {
                Next::Dial(index) => self.dials.push(self.dialler.dial(index).map(move |end| (index, end)).boxed()),
                Next::WaitUntil(time) => return Some(time),
                Next::Wait => return None,
            }
        }
    }

    fn on_dial(&mut self, index: usize, outcome: Result<OpenSession>) {
        match outcome {
            Ok(session) if self.schedule.welcomed(index) => {
                self.dialler.adopt(Some(&session));
                // The session that this replaces closes once its last request is answered.
                self.session = Some(session);
            }
            Ok(_less_preferred) => {}
            Err(error) => {
                let url = &self.dialler.urls()[index];
                match self.schedule.failed(index, error.is::<Renegotiate>(), Instant::now()) {
                    true => warn!("cannot reach {url} ({error:#}); trying again in the background"),
                    false => debug!("cannot reach {url} ({error:#})"),
                }
            }
        }
    }

    fn on_drop(&mut self) {
        let was_good =
            self.session.take().is_some_and(|session| session.has_answered() || session.age() >= GOOD_LIFETIME);
        self.schedule.dropped(was_good, Instant::now());
        self.dialler.adopt(None);
    }
}
