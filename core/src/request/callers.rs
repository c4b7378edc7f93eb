//! What the callers of one request share: when the last of them stops waiting, and news of how it is going.

use crate::extension::Outbox;
use crate::fields::ID;
use crate::message::Message;
use crate::protocol::action;
use crate::sync::lock;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use tokio::time::Instant;

/// A deadline and a progress are two views of this, so that a request allocates once for both.
#[derive(Debug)]
struct Callers {
    deadline: Instant,
    /// The request's own caller, if it wants reports, and the `id` that it knows the request by.
    listener: Option<(Outbox, String)>,
    /// The other requests that wait for this one, each under a serial.
    followers: BTreeMap<u64, Progress>,
}

/// When the last caller that waits for a request stops waiting. Clones share one time.
#[derive(Clone, Debug)]
pub struct Deadline(Arc<Mutex<Callers>>);

/// Tells each caller that waits for a request, and has asked to be told, how it is going. Clones share the callers.
#[derive(Clone, Debug)]
pub struct Progress(Arc<Mutex<Callers>>);

/// One request follows the progress of another until this is dropped.
pub struct Following {
    followed: Progress,
    serial: u64,
}

pub(super) fn waiting_until(deadline: Instant) -> (Deadline, Progress) {
    let callers = Arc::new(Mutex::new(Callers { deadline, listener: None, followers: BTreeMap::new() }));
    (Deadline(callers.clone()), Progress(callers))
}

impl Deadline {
    /// The time, as it stands now.
    pub fn at(&self) -> Instant {
        lock(&self.0).deadline
    }

    /// Moves it to `later`, for a caller that joins a trip under way.
    pub fn extend_to(&self, later: Instant) {
        let mut callers = lock(&self.0);
        callers.deadline = later.max(callers.deadline);
    }
}

impl Progress {
    /// Sends the fields of `report` to each caller, as a `progress` with that caller's own `id`. A caller that does
    /// not keep up misses reports, and delays nobody. See [`fields::progress`](crate::fields::progress).
    pub fn report(&self, report: &Message) {
        let callers = lock(&self.0);
        if let Some((outbox, id)) = &callers.listener {
            let mut line = Message::new(action::PROGRESS).and(ID, id);
            line.fill_from(report);
            outbox.send(line);
        }
        let followers = Vec::from_iter(callers.followers.values().cloned());
        drop(callers);
        followers.iter().for_each(|follower| follower.report(report));
    }

    /// Has the request's own caller, which knows it as `id`, told through `outbox`.
    pub fn listen(&self, outbox: Outbox, id: &str) {
        lock(&self.0).listener = Some((outbox, id.into()));
    }

    /// Has these callers told of `trip` too, for a layer that answers one request with the answer to another.
    pub fn follow(&self, trip: &Self) -> Option<Following> {
        (!Arc::ptr_eq(&self.0, &trip.0)).then(|| Following { serial: trip.add_follower(self), followed: trip.clone() })
    }

    pub(super) fn add_follower(&self, follower: &Self) -> u64 {
        let followers = &mut lock(&self.0).followers;
        let serial = followers.last_key_value().map_or(0, |(last, _)| last + 1);
        followers.insert(serial, follower.clone());
        serial
    }

    /// The request's own caller has been answered or has left, though others may still wait for its trip.
    pub(crate) fn stop_listening(&self) {
        lock(&self.0).listener = None;
    }
}

/// One that nobody listens to.
impl Default for Progress {
    fn default() -> Self {
        waiting_until(Instant::now()).1
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        lock(&self.followed.0).followers.remove(&self.serial);
    }
}
