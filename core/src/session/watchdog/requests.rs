//! The callers' side of a session.

use super::in_flight::{InFlightRequests, Waiting};
use super::upstream::Peer;
use crate::extension::Outbox;
use crate::fields::request::CORRELATION_ID;
use crate::fields::{ID, PROTOCOL_VERSION};
use crate::message::Message;
use crate::protocol::{EXPIRY_FEATURE, MAX_MESSAGE_BYTES, action, reason};
use crate::request::{Answer, Request};
use crate::route::{LinkInfo, Scope};
use crate::sync::lock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

/// A handle to a watchdog's session with one node.
#[derive(Clone)]
pub struct OpenSession {
    pub(super) shared: Arc<Shared>,
    pub(super) commands: mpsc::Sender<Command>,
}

/// What a caller asks of the task that owns the link.
pub(super) enum Command {
    Send(Message),
    Abandon(String),
}

/// What the handles and that task both hold.
pub(super) struct Shared {
    pub peer: Arc<Peer>,
    /// A late welcome changes it.
    pub info: Arc<Mutex<LinkInfo>>,
    pub outbox: Outbox,
    pub opened: Instant,
    pub has_answered: AtomicBool,
    pub in_flight: Mutex<InFlightRequests>,
}

impl OpenSession {
    /// Asks the node, under a new `id`. `None` means that the link dropped first.
    pub async fn ask(&self, request: &Request) -> Option<Answer> {
        let mut message = self.exchange(request).await?;
        message.remove(ID.name);
        Some(Answer { scope: self.scope(), link: Some(self.outbox().clone()), ..message.into() })
    }

    async fn exchange(&self, request: &Request) -> Option<Message> {
        let exchange = request.exchange;
        let slot = self.commands.reserve().await.ok()?;
        if exchange.action != action::RESOLVE && !lock(&self.shared.info).lists(exchange.action) {
            return Some(Message::refusal(reason::UNSUPPORTED_ACTION, "The node does not serve that action."));
        }
        if self.shared.peer.is_paused(exchange.action) {
            return Some(rate_limited());
        }
        let (caller, answer) = oneshot::channel();
        let id = lock(&self.shared.in_flight).insert(Waiting { exchange, progress: request.progress.clone(), caller });
        let attempt = self.attempt(request, &id);
        let mut guard = AbandonOnDrop { session: self, id: Some(id) };
        if attempt.as_json().len() > MAX_MESSAGE_BYTES {
            return Some(Message::refusal(reason::INTERNAL_ERROR, "The request is over 4 MiB."));
        }
        slot.send(Command::Send(attempt));
        // The task may have ended on another thread, between the reservation and the insertion.
        if self.is_closed() {
            return None;
        }
        if exchange.answers.is_empty() {
            lock(&self.shared.in_flight).take(&guard.id.take()?);
            return Some(Message::default());
        }
        let answer = answer.await.ok();
        guard.id = None;
        answer
    }

    fn attempt(&self, request: &Request, id: &str) -> Message {
        let asked = request.message();
        let mut attempt = asked.with_room().and(ID, id);
        let info = lock(&self.shared.info);
        if info.version >= 2 && (request.exchange.is_versioned || info.lists(EXPIRY_FEATURE)) {
            if !PROTOCOL_VERSION.is_in(asked) {
                PROTOCOL_VERSION.set(&mut attempt, &info.version.into());
            }
            if let (false, Some(callers_id)) = (CORRELATION_ID.is_in(asked), asked.id()) {
                CORRELATION_ID.set(&mut attempt, &callers_id);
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
        self.shared.peer.scope
    }

    /// Whether the node has answered a request.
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

pub(super) fn rate_limited() -> Message {
    Message::refusal(reason::RATE_LIMITED, "The node has asked for a pause.")
}

/// Takes a request out of the table if its caller leaves before the answer.
struct AbandonOnDrop<'a> {
    session: &'a OpenSession,
    id: Option<String>,
}

impl Drop for AbandonOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(id) = self.id.take().filter(|id| lock(&self.session.shared.in_flight).take(id).is_some()) {
            // If the queue is full, the node only does some work in vain.
            self.session.commands.try_send(Command::Abandon(id)).ok();
        }
    }
}
