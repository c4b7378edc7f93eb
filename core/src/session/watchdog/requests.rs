//! The callers' side of a session: the table of requests in flight.

use super::Peer;
use crate::monitor::LinkInfo;
use crate::protocol::{MAX_MESSAGE_BYTES, reason};
use crate::video::{Policy, Scope};
use crate::{Answer, Message, Outbox, lock};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

const V2_FIELDS: [&str; 9] = [
    "protocol_version",
    "correlation_id",
    "accept_protocols",
    "accept_codecs",
    "max_audio_channels",
    "vrchat_format_arg",
    "wrapper_deadline_ms",
    "prefer_highest",
    "skip_native_hint",
];

/// A handle to a watchdog's session with one node.
#[derive(Clone)]
pub struct OpenSession {
    pub(super) shared: Arc<Shared>,
    pub(super) commands: mpsc::Sender<Command>,
}

/// What a caller asks of the task that owns the link.
pub enum Command {
    Send(Message),
    Abandon(String),
}

/// What the handles and that task both hold.
pub struct Shared {
    pub(super) peer: Arc<Peer>,
    /// A late welcome changes it.
    pub info: Arc<Mutex<LinkInfo>>,
    pub outbox: Outbox,
    pub policy: Policy,
    pub opened: Instant,
    pub has_answered: AtomicBool,
    pub table: Mutex<Table>,
}

/// The requests in flight. An entry leaves when it is answered, when its caller leaves, or with the link.
pub struct Table {
    /// The first half of each `id`, so that ids do not repeat between sessions.
    prefix: String,
    next_serial: u64,
    waiting: BTreeMap<u64, oneshot::Sender<Message>>,
}

impl Table {
    pub fn new() -> Self {
        Self { prefix: format!("{:016x}", fastrand::u64(..)), next_serial: 0, waiting: BTreeMap::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn holds(&self, id: &str) -> bool {
        self.serial(id).is_some_and(|serial| self.waiting.contains_key(&serial))
    }

    pub fn take(&mut self, id: &str) -> Option<oneshot::Sender<Message>> {
        self.waiting.remove(&self.serial(id)?)
    }

    pub fn take_all(&mut self) -> impl Iterator<Item = oneshot::Sender<Message>> + use<> {
        std::mem::take(&mut self.waiting).into_values()
    }

    fn insert(&mut self, answer: oneshot::Sender<Message>) -> String {
        self.next_serial += 1;
        self.waiting.insert(self.next_serial, answer);
        let mut digits = [0; 16];
        hex::encode_to_slice(self.next_serial.to_be_bytes(), &mut digits).ok();
        [&self.prefix, str::from_utf8(&digits).unwrap_or_default()].concat()
    }

    fn serial(&self, id: &str) -> Option<u64> {
        u64::from_str_radix(id.strip_prefix(&self.prefix).filter(|rest| rest.len() == 16)?, 16).ok()
    }
}

impl OpenSession {
    /// Asks the node, under a new `id`. `None` means that the link dropped first.
    pub async fn resolve(&self, request: &Message) -> Option<Answer> {
        let message = self.ask(request).await?;
        let mut answer = Answer { scope: self.scope(), link: Some(self.outbox().clone()), ..message.into() };
        answer.message.remove("id");
        if answer.is_resolved()
            && let Err(fault) = self.shared.policy.check_playable(&answer.message.str("url").unwrap_or_default())
        {
            answer.message =
                Message::refusal(reason::RESOLVED_URL_REJECTED, &format!("The node's URL was not used: {fault}."));
        }
        Some(answer)
    }

    async fn ask(&self, request: &Message) -> Option<Message> {
        let slot = self.commands.reserve().await.ok()?;
        if lock(&self.shared.peer.memory).paused_until.is_some_and(|until| Instant::now() < until) {
            return Some(rate_limited());
        }
        let (sender, answer) = oneshot::channel();
        let mut in_flight = InFlight { session: self, id: Some(lock(&self.shared.table).insert(sender)) };
        let attempt = self.attempt(request, in_flight.id.as_deref()?);
        if attempt.as_json().len() > MAX_MESSAGE_BYTES {
            return Some(Message::refusal(reason::INTERNAL_ERROR, "The request is over 4 MiB."));
        }
        slot.send(Command::Send(attempt));
        // The task may have ended on another thread, between the reservation and the insertion.
        if self.is_closed() {
            return None;
        }
        let answer = answer.await.ok();
        in_flight.id = None;
        answer
    }

    fn attempt(&self, request: &Message, id: &str) -> Message {
        let mut attempt = request.with_room().with_str("id", id);
        let version = lock(&self.shared.info).version;
        if version >= 2 && V2_FIELDS.iter().any(|field| request.raw(field).is_some()) {
            if request.raw("protocol_version").is_none() {
                attempt.set("protocol_version", version);
            }
            if let (None, Some(callers_id)) = (request.raw("correlation_id"), request.id()) {
                attempt.set_str("correlation_id", &callers_id);
            }
        }
        attempt
    }

    /// Sends messages as they are, outside the table of requests.
    pub fn outbox(&self) -> &Outbox {
        &self.shared.outbox
    }

    /// What was agreed with the node.
    pub fn info(&self) -> LinkInfo {
        lock(&self.shared.info).clone()
    }

    /// Whose cache entries its answers belong among.
    pub fn scope(&self) -> Scope {
        self.shared.peer.scope.clone()
    }

    /// Whether the node has answered a resolve.
    pub fn has_answered(&self) -> bool {
        self.shared.has_answered.load(Relaxed)
    }

    /// The time since its welcome.
    pub fn age(&self) -> Duration {
        self.shared.opened.elapsed()
    }

    /// Whether its link has dropped.
    pub fn is_closed(&self) -> bool {
        self.commands.is_closed()
    }

    /// Waits until its link drops.
    pub async fn closed(&self) {
        self.commands.closed().await;
    }
}

pub fn rate_limited() -> Message {
    Message::refusal(reason::RATE_LIMITED, "The node has asked for a pause.")
}

/// Takes a request out of the table if its caller leaves before the answer.
struct InFlight<'a> {
    session: &'a OpenSession,
    id: Option<String>,
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.id.take().filter(|id| lock(&self.session.shared.table).take(id).is_some()) {
            // If the queue is full, the node only does some work in vain.
            self.session.commands.try_send(Command::Abandon(id)).ok();
        }
    }
}
