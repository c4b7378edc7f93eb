//! Additions to the protocol.

use crate::message::{Layouts, Message};
use crate::protocol::Role;
use crate::sync::lock;
use anyhow::Result;
use std::sync::{Arc, Mutex};
use tokio::sync::mpsc;

/// An addition to the protocol, for both roles. Every hook defaults to doing nothing.
///
/// Its registered name is the feature that the hello and the welcome list. It is switched on for a link only
/// when both do, so a peer that does not know it sees a plain v3.1 connection. Each link gets a clone of its own,
/// which may keep state for that link.
///
/// Hooks run on the link's task and must not block. They do not see the handshake, `ping` or `pong`.
pub trait Extension: Send + Sync + 'static {
    /// Whether the hello must list it. If not, the node's welcome alone switches it on, which suits an extension
    /// that changes nothing that a node sends, and works with peers that list no features in their hello.
    fn needs_hello(&self) -> bool {
        true
    }

    /// Whether the ends must agree on it. If not, neither greeting lists it, and it is on for every link.
    fn is_negotiated(&self) -> bool {
        true
    }

    /// Adds fields to the watchdog's hello.
    fn hello(&self, _hello: &mut Message) {}

    /// Adds fields to the node's welcome. They count toward its hash, and watchdogs cache them.
    fn welcome(&self, _welcome: &mut Message) {}

    /// Declares the array layouts of new actions, or more slots for old ones, for links on which it is on.
    fn layouts(&self, _layouts: &mut Layouts) -> Result<()> {
        Ok(())
    }

    /// It has been switched on for a link. After `welcome_cached`, `welcome` is the remembered one, whole.
    /// A v2 link has an empty `hello`.
    fn started(&mut self, _session: &mut Session, _hello: &Message, _welcome: &Message) {}

    /// Sees a message from the peer. It may change it, or consume it by returning `None`.
    fn incoming(&mut self, _session: &mut Session, message: Message) -> Option<Message> {
        Some(message)
    }

    /// Sees a message on its way to the peer. It may change it, or consume it by returning `None`.
    fn outgoing(&mut self, _session: &mut Session, message: Message) -> Option<Message> {
        Some(message)
    }

    /// In a watchdog: the last caller that waited for the request `id` has left.
    fn abandoned(&mut self, _session: &mut Session, _id: &str) {}
}

/// What an extension can learn of its link, and do on it.
pub struct Session {
    pub(crate) role: Role,
    pub(crate) uses_layouts: bool,
    pub(crate) layouts: Layouts,
    pub(crate) outbox: Outbox,
    pub(crate) cancelled: Vec<String>,
}

impl Session {
    /// Which end this is.
    pub fn role(&self) -> Role {
        self.role
    }

    /// The link's layouts.
    pub fn layouts(&self) -> &Layouts {
        &self.layouts
    }

    /// Whether the node's messages travel as arrays, in which a field without a slot is lost.
    pub fn uses_layouts(&self) -> bool {
        self.uses_layouts
    }

    /// Sends a message to the peer. See [`Outbox::send`].
    pub fn send(&self, message: Message) -> bool {
        self.outbox.send(message)
    }

    /// A handle for sending later, from any task.
    pub fn outbox(&self) -> Outbox {
        self.outbox.clone()
    }

    /// In a node: stops the work on the request `id`, which then gets no answer.
    pub fn cancel(&mut self, id: &str) {
        if self.role == Role::Node {
            self.cancelled.push(id.into());
        }
    }
}

/// Sends messages on one link, for as long as it lasts.
#[derive(Clone, Debug)]
pub struct Outbox(mpsc::Sender<Message>);

impl Outbox {
    const CAPACITY: usize = 256;

    /// An outbox, and the end from which its messages are read.
    pub fn channel() -> (Self, mpsc::Receiver<Message>) {
        let (sender, receiver) = mpsc::channel(Self::CAPACITY);
        (Self(sender), receiver)
    }

    /// Queues `message` without waiting. It is dropped, and this returns false, if the link has closed or
    /// 256 messages are already waiting.
    pub fn send(&self, message: Message) -> bool {
        self.0.try_send(message).is_ok()
    }

    /// Like [`send`](Self::send), but waits for room.
    pub async fn send_when_ready(&self, message: Message) -> bool {
        self.0.send(message).await.is_ok()
    }

    /// Whether the link has closed.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}

/// Outboxes are equal if they belong to one link.
impl PartialEq for Outbox {
    fn eq(&self, other: &Self) -> bool {
        self.0.same_channel(&other.0)
    }
}

/// Sends to many links at once. An extension [adds](Self::add) each link on which it is started, so that a peer which
/// did not agree to it is sent nothing. Clones share the links.
#[derive(Clone, Debug, Default)]
pub struct Broadcast(Arc<Mutex<Vec<Outbox>>>);

impl Broadcast {
    /// Includes the link of `outbox`, until that closes.
    pub fn add(&self, outbox: Outbox) {
        let mut outboxes = lock(&self.0);
        if outboxes.len() == outboxes.capacity() {
            outboxes.retain(|outbox| !outbox.is_closed());
        }
        outboxes.push(outbox);
    }

    /// Queues `message` on each link, as [`Outbox::send`] does. Returns how many took it.
    pub fn send(&self, message: &Message) -> usize {
        let mut outboxes = lock(&self.0);
        outboxes.retain(|outbox| !outbox.is_closed());
        outboxes.iter().filter(|outbox| outbox.send(message.clone())).count()
    }
}

/// An [`Extension`] that can be cloned behind a pointer.
pub(crate) trait Prototype: Extension {
    fn for_link(&self) -> Box<dyn Extension>;
}

impl<E: Extension + Clone> Prototype for E {
    fn for_link(&self) -> Box<dyn Extension> {
        Box::new(self.clone())
    }
}

/// The extensions that this end offers.
#[derive(Clone, Default)]
pub struct Extensions(pub(crate) Vec<(&'static str, Arc<dyn Prototype>)>);
