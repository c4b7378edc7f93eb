//! Messages over a link, for both roles.

mod coding;
mod hooks;
mod queue;
mod tap;

pub use coding::UnexpectedBinary;

use super::dialect::Dialect;
use crate::codec::{CodecFault, Format};
use crate::extension::Outbox;
use crate::fields::{FEATURES, names};
use crate::message::Message;
use crate::monitor::Monitor;
use crate::protocol::{MAX_MESSAGE_BYTES, Role, action};
use crate::throttle::Throttle;
use crate::transport::Link;
use crate::upgrade::Meter;
use anyhow::{Result, anyhow};
use coding::Coding;
use futures_util::{SinkExt, StreamExt};
use hooks::Hooks;
use queue::SendQueue;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tap::Tap;
use tokio::sync::mpsc;
use tracing::debug;

const CLOSE_TIMEOUT: Duration = Duration::from_millis(500);

/// What [`Wire::next`] found.
pub enum Event {
    /// A frame of this many bytes, with its message unless that needs nothing more. Either way it is a sign of life.
    Frame(usize, Option<Message>),
    /// The wire is no longer congested.
    Drained,
}

/// What became of a message that was to be sent.
#[derive(PartialEq)]
pub enum Sent {
    Queued,
    /// It was dropped, since the peer would close the link for it.
    TooLarge,
}

pub struct Wire {
    role: Role,
    link: Link,
    queue: SendQueue,
    coding: Coding,
    pub hooks: Hooks,
    /// Whether both ends have agreed to `progress`.
    pub carries_progress: bool,
    tap: Tap,
    outbox: mpsc::Receiver<Message>,
    complaints: Throttle,
}

impl Wire {
    pub fn new(role: Role, link: Link, meter: Meter, monitor: Arc<Monitor>) -> Self {
        let (sender, outbox) = Outbox::channel();
        Self {
            role,
            link,
            queue: SendQueue::default(),
            coding: Coding::new(role),
            hooks: Hooks::new(role, sender),
            carries_progress: false,
            tap: Tap::new(meter, monitor),
            outbox,
            complaints: Throttle::default(),
        }
    }

    /// Has the watchdog send in the negotiated format too, once there is one.
    pub fn make_symmetric(&mut self) {
        self.coding.is_symmetric = true;
    }

    /// Ends the handshake: switches to `format`, and switches on the extensions that were agreed.
    pub fn start(
        &mut self,
        format: Option<Format>,
        dialect: &Dialect,
        hello: &Message,
        welcome: &Message,
    ) -> Result<()> {
        self.coding.agree(format)?;
        let lists_progress = |greeting| names(FEATURES.get(greeting)).iter().any(|name| name == action::PROGRESS);
        self.carries_progress = lists_progress(hello) && lists_progress(welcome);
        self.hooks.session.layouts = dialect.layouts_of_link(self.coding.is_symmetric)?;
        self.hooks.session.uses_layouts = self.coding.uses_layouts();
        self.hooks.start(dialect, hello, welcome)
    }

    pub fn outbox(&self) -> Outbox {
        self.hooks.session.outbox()
    }

    pub fn is_congested(&self) -> bool {
        self.queue.is_congested()
    }

    /// Logs something that a peer did wrong, at a limited rate.
    pub fn complain(&mut self, complaint: std::fmt::Arguments) {
        if self.complaints.allows() {
            debug!("[mesh] {complaint}");
        }
    }

    /// Queues `message`. It is written while [`next`](Self::next) is awaited, with whatever else is queued by then.
    pub fn send(&mut self, message: Message) -> Result<Sent> {
        let Some(message) = self.hooks.outgoing(message) else { return Ok(Sent::Queued) };
        let shown = self.tap.is_watched().then(|| message.clone());
        let frame = self.coding.encode(message, self.hooks.session.layouts());
        self.hooks.session.uses_layouts = self.coding.uses_layouts();
        if frame.payload.len() > MAX_MESSAGE_BYTES {
            self.complain(format_args!("dropped a message of over 4 MiB"));
            return Ok(Sent::TooLarge);
        }
        self.queue.push(frame, shown).map(|()| Sent::Queued)
    }

    /// Queues what is in the outbox, so that it goes before whatever is sent next.
    pub fn send_outbox(&mut self) -> Result<()> {
        for _ in 0..self.outbox.len() {
            if let Ok(message) = self.outbox.try_recv() {
                self.send(message)?;
            }
        }
        Ok(())
    }

    /// Writes what is queued, and waits for the peer. It is cancel-safe. An error ends the link.
    pub async fn next(&mut self) -> Result<Event> {
        poll_fn(|cx| self.poll_next(cx)).await
    }

    /// Writes what is queued and closes the link, without waiting long for a peer that does not read.
    pub async fn close(mut self) {
        let close = async {
            self.send_outbox()?;
            poll_fn(|cx| self.queue.poll_write(&mut self.link, &self.tap, cx)).await?;
            self.link.close().await?;
            // A socket that is closed with input unread is reset, and the peer may lose our last frames.
            while let Some(Ok(_)) = self.link.next().await {}
            anyhow::Ok(())
        };
        tokio::time::timeout(CLOSE_TIMEOUT, close).await.ok();
    }

    fn poll_next(&mut self, cx: &mut Context) -> Poll<Result<Event>> {
        let was_congested = self.is_congested();
        // A node reads first, so that the answers to a burst leave in one write. A watchdog writes first, and
        // reads even when congested, so that two full buffers cannot hold each other up.
        let reads_first = self.role == Role::Node;
        if reads_first
            && !was_congested
            && let Poll::Ready(event) = self.poll_read(cx)
        {
            return Poll::Ready(event);
        }
        loop {
            while !self.is_congested()
                && let Poll::Ready(Some(message)) = self.outbox.poll_recv(cx)
            {
                self.send(message)?;
            }
            let stopped_early = self.is_congested();
            let _ = self.queue.poll_write(&mut self.link, &self.tap, cx)?;
            if was_congested && !self.is_congested() {
                return Poll::Ready(Ok(Event::Drained));
            }
            if !stopped_early || self.is_congested() {
                return if reads_first { Poll::Pending } else { self.poll_read(cx) };
            }
        }
    }

    fn poll_read(&mut self, cx: &mut Context) -> Poll<Result<Event>> {
        let frame =
            ready!(self.link.poll_next_unpin(cx)).unwrap_or_else(|| Err(anyhow!("the peer closed the link")))?;
        if frame.compressed {
            return Poll::Ready(Err(anyhow!("a frame is compressed, though that was not agreed")));
        }
        let decoded = self.coding.decode(&frame, self.hooks.session.layouts());
        self.tap.received(&frame, &decoded);
        let message = match decoded {
            Ok(message) => self.receive(message)?,
            Err(error) if error.is::<CodecFault>() || error.is::<UnexpectedBinary>() => return Poll::Ready(Err(error)),
            Err(error) => {
                self.complain(format_args!("dropped a frame that cannot be read: {error:#}"));
                None
            }
        };
        Poll::Ready(Ok(Event::Frame(frame.payload.len(), message)))
    }

    fn receive(&mut self, message: Message) -> Result<Option<Message>> {
        match &*message.action() {
            // A peer that does not read has no use for one more pong.
            action::PING if !self.is_congested() => return self.send(Message::new(action::PONG)).map(|_| None),
            action::PING | action::PONG => return Ok(None),
            _ => {}
        }
        Ok(self.hooks.incoming(message))
    }
}
