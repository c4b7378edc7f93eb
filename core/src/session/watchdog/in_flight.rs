//! The table of requests that a node has not answered yet.

use crate::message::Message;
use crate::protocol::action;
use crate::request::{Exchange, Progress};
use std::collections::BTreeMap;
use tokio::sync::oneshot;

/// An entry leaves when it is answered, when its caller leaves, or with the link.
pub struct InFlightRequests {
    /// The first half of each `id`, so that ids do not repeat between sessions.
    prefix: String,
    next_serial: u64,
    waiting: BTreeMap<u64, Waiting>,
}

pub struct Waiting {
    pub exchange: Exchange,
    pub progress: Progress,
    pub caller: oneshot::Sender<Message>,
}

impl InFlightRequests {
    pub fn new() -> Self {
        Self { prefix: format!("{:016x}", fastrand::u64(..)), next_serial: 0, waiting: BTreeMap::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Returns the `id` to send the request under.
    pub fn insert(&mut self, waiting: Waiting) -> String {
        self.next_serial += 1;
        self.waiting.insert(self.next_serial, waiting);
        let mut digits = [0; 16];
        hex::encode_to_slice(self.next_serial.to_be_bytes(), &mut digits).ok();
        [&self.prefix, str::from_utf8(&digits).unwrap_or_default()].concat()
    }

    pub fn get(&self, id: &str) -> Option<&Waiting> {
        self.waiting.get(&self.serial(id)?)
    }

    pub fn take(&mut self, id: &str) -> Option<Waiting> {
        self.waiting.remove(&self.serial(id)?)
    }

    /// The request `id`, if a message with the action `answer` ends it.
    pub fn take_answered(&mut self, id: &str, answer: &str) -> Option<Waiting> {
        let answers = self.get(id)?.exchange.answers;
        (answer == action::FALLBACK_NATIVE || answers.contains(&answer)).then(|| self.take(id))?
    }

    /// Every request that `is_wanted` picks.
    pub fn take_all(&mut self, is_wanted: impl Fn(&Exchange) -> bool) -> Vec<Waiting> {
        self.waiting.extract_if(.., |_, waiting| is_wanted(&waiting.exchange)).map(|(_, waiting)| waiting).collect()
    }

    fn serial(&self, id: &str) -> Option<u64> {
        u64::from_str_radix(id.strip_prefix(&self.prefix).filter(|rest| rest.len() == 16)?, 16).ok()
    }
}
