//! Where the supervisor puts the open session, and callers wait for one.

use crate::session::watchdog::requests::OpenSession;
use crate::sync::lock;
use std::sync::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

/// Not a `watch` channel, which wakes its readers in a random order: here the first to wait is the first to be sent.
#[derive(Default)]
pub struct SessionSlot {
    state: Mutex<State>,
    posted: Notify,
    pub caller_came: Notify,
}

#[derive(Default)]
struct State {
    session: Option<OpenSession>,
    /// Every URL has failed a dial that began at or after this time.
    all_failed_since: Option<Instant>,
    waiting: usize,
}

impl SessionSlot {
    pub fn post(&self, session: Option<OpenSession>, all_failed_since: Option<Instant>) {
        let mut state = lock(&self.state);
        state.session = session;
        state.all_failed_since = all_failed_since;
        self.posted.notify_waiters();
    }

    pub fn a_caller_waits(&self) -> bool {
        lock(&self.state).waiting > 0
    }

    /// The open session or the next one; `None` once every URL has failed a dial that began after this call.
    pub async fn session(&self) -> Option<OpenSession> {
        let mut waiting = None::<Waiting>;
        loop {
            let posted = self.posted.notified();
            {
                let mut state = lock(&self.state);
                if let Some(session) = state.session.as_ref().filter(|session| !session.is_closed()) {
                    return Some(session.clone());
                }
                match &waiting {
                    Some(waiting) if state.all_failed_since >= Some(waiting.since) => return None,
                    Some(_) => {}
                    None => {
                        state.waiting += 1;
                        waiting = Some(Waiting { slot: self, since: Instant::now() });
                        self.caller_came.notify_one();
                    }
                }
            }
            posted.await;
        }
    }
}

struct Waiting<'a> {
    slot: &'a SessionSlot,
    since: Instant,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        lock(&self.slot.state).waiting -= 1;
    }
}
