//! Messages over a link, for both roles: codecs, extension hooks, queueing and the live view.

use super::dialect::Agreed;
use super::{Dialect, Throttle};
use crate::layers::FrameFilter;
use crate::monitor::Sighting;
use crate::protocol::{MAX_MESSAGE_BYTES, action};
use crate::registry::Format;
use crate::{CodecFault, Frame, FrameKind, Layouts, Link, Message, Monitor, Outbox, Result, Role, Session};
use anyhow::{anyhow, bail, ensure};
use futures_util::{SinkExt, StreamExt};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, ready};
use std::time::{Duration, SystemTime};
use tokio::sync::mpsc;
use tracing::{debug, warn};

/// With this much queued, no more work is taken on until the link has taken it.
const CONGESTED_BYTES: usize = 64 << 10;
/// Work already under way may add to that, up to here.
const MAX_QUEUED_BYTES: usize = 2 * MAX_MESSAGE_BYTES;
/// The live view holds a backlog of messages, so it does not hold large ones.
const MAX_SHOWN_BYTES: usize = 64 << 10;
const CLOSE_TIMEOUT: Duration = Duration::from_millis(500);

/// Counts the bytes that pass beneath the link layers.
#[derive(Clone, Default)]
pub struct Meter(Arc<AtomicUsize>);

impl FrameFilter for Meter {
    fn outgoing(&mut self, frame: Frame) -> Result<Frame> {
        self.0.fetch_add(frame.payload.len(), Relaxed);
        Ok(frame)
    }

    fn incoming(&mut self, frame: Frame) -> Result<Frame> {
        self.outgoing(frame)
    }
}

/// The node sent Binary where only JSON was agreed.
#[derive(Debug, thiserror::Error)]
#[error("the node sent a Binary frame on a json link")]
pub struct UnexpectedBinary;

/// What [`Wire::next`] found.
pub enum Event {
    Message(Message),
    /// A frame that needs nothing more, but is a sign of life.
    Heard,
    /// The wire is no longer congested.
    Drained,
}

pub struct Wire {
    link: Link,
    meter: Meter,
    monitor: Arc<Monitor>,
    /// Each with its message, if the live view wants it.
    queue: VecDeque<(Frame, Option<Message>)>,
    queued_bytes: usize,
    is_flushed: bool,
    /// `None` for the JSON that every peer reads.
    format: Option<Format>,
    is_started: bool,
    session: Session,
    extensions: Agreed,
    outbox: mpsc::Receiver<Message>,
    complaints: Throttle,
}

impl Wire {
    pub fn new(role: Role, link: Link, meter: Meter, monitor: Arc<Monitor>) -> Self {
        monitor.link_opened();
        let (sender, outbox) = Outbox::channel();
        let layouts = Layouts::default();
        Self {
            link,
            meter,
            monitor,
            queue: VecDeque::new(),
            queued_bytes: 0,
            is_flushed: true,
            format: None,
            is_started: false,
            session: Session { role, uses_layouts: false, layouts, outbox: sender, cancelled: Vec::new() },
            extensions: Agreed::new(),
            outbox,
            complaints: Throttle::default(),
        }
    }

    /// Ends the handshake: switches to `format`, and switches on the extensions that were agreed.
    pub fn start(
        &mut self,
        format: Option<Format>,
        dialect: &Dialect,
        hello: &Message,
        welcome: &Message,
    ) -> Result<()> {
        self.session.uses_layouts =
            format.as_ref().is_some_and(|format| format.codec.frame_kind() == FrameKind::Binary);
        self.session.layouts = dialect.layouts.clone();
        (self.format, self.is_started, self.extensions) = (format, true, dialect.agree(hello, welcome));
        self.extensions.iter().try_for_each(|(_, extension)| extension.layouts(&mut self.session.layouts))?;
        self.extensions.iter_mut().for_each(|(_, extension)| extension.started(&mut self.session, hello, welcome));
        Ok(())
    }

    pub fn extension_names(&self) -> Vec<String> {
        self.extensions.iter().map(|&(name, _)| name.into()).collect()
    }

    pub fn outbox(&self) -> Outbox {
        self.session.outbox()
    }

    pub fn is_congested(&self) -> bool {
        self.queued_bytes >= CONGESTED_BYTES
    }

    /// The requests that extensions have cancelled since the last call.
    pub fn take_cancelled(&mut self) -> Vec<String> {
        std::mem::take(&mut self.session.cancelled)
    }

    pub fn abandoned(&mut self, id: &str) {
        self.extensions.iter_mut().for_each(|(_, extension)| extension.abandoned(&mut self.session, id));
    }

    /// Logs something that a peer did wrong, at a limited rate.
    pub fn complain(&mut self, complaint: std::fmt::Arguments) {
        if self.complaints.allows() {
            debug!("[mesh] {complaint}");
        }
    }

    /// Queues `message`. It is written while [`next`](Self::next) is awaited, with whatever else is queued by then.
    pub fn send(&mut self, message: Message) -> Result<()> {
        let Some(message) = self.through_extensions(message, true) else { return Ok(()) };
        let shown = self.monitor.is_tapped().then(|| message.clone());
        let frame = self.encode(message);
        if frame.payload.len() > MAX_MESSAGE_BYTES {
            self.complain(format_args!("dropped a message of over 4 MiB, for which the peer would close the link"));
            return Ok(());
        }
        self.queued_bytes += frame.payload.len();
        ensure!(self.queued_bytes <= MAX_QUEUED_BYTES, "the peer does not read");
        self.queue.push_back((frame, shown));
        Ok(())
    }

    /// Queues what is in the outbox, so that it goes before whatever is sent next.
    pub fn send_outbox(&mut self) -> Result<()> {
        (0..self.outbox.len()).try_for_each(|_| self.outbox.try_recv().map_or(Ok(()), |message| self.send(message)))
    }

    /// Writes what is queued, and waits for the peer. It is cancel-safe. An error ends the link.
    pub async fn next(&mut self) -> Result<Event> {
        poll_fn(|cx| self.poll_next(cx)).await
    }

    /// Like [`next`](Self::next), for a handshake, which has no use for the other events.
    pub async fn next_message(&mut self) -> Result<Message> {
        loop {
            if let Event::Message(message) = self.next().await? {
                return Ok(message);
            }
        }
    }

    /// Writes what is queued and closes the link, without waiting long for a peer that does not read.
    pub async fn close(mut self) {
        let close = async {
            self.send_outbox()?;
            poll_fn(|cx| self.poll_write(cx)).await?;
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
        let reads_first = self.session.role == Role::Node;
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
            let _ = self.poll_write(cx)?;
            if was_congested && !self.is_congested() {
                return Poll::Ready(Ok(Event::Drained));
            }
            if !stopped_early || self.is_congested() {
                return if reads_first { Poll::Pending } else { self.poll_read(cx) };
            }
        }
    }

    fn poll_write(&mut self, cx: &mut Context) -> Poll<Result<()>> {
        while !self.queue.is_empty() {
            ready!(self.link.poll_ready_unpin(cx))?;
            let Some((frame, shown)) = self.queue.pop_front() else { break };
            let (kind, plain_bytes) = (frame.kind, frame.payload.len());
            self.queued_bytes -= plain_bytes;
            self.is_flushed = false;
            self.link.start_send_unpin(frame)?;
            self.observe(true, kind, plain_bytes, shown.map(Ok));
        }
        if !self.is_flushed {
            ready!(self.link.poll_flush_unpin(cx))?;
            self.is_flushed = true;
            self.queue.shrink_to(32);
        }
        Poll::Ready(Ok(()))
    }

    fn poll_read(&mut self, cx: &mut Context) -> Poll<Result<Event>> {
        let frame =
            ready!(self.link.poll_next_unpin(cx)).unwrap_or_else(|| Err(anyhow!("the peer closed the link")))?;
        if frame.compressed {
            return Poll::Ready(Err(anyhow!("a frame is compressed, though that was not agreed")));
        }
        let decoded = self.decode(&frame);
        let shown = self.monitor.is_tapped().then(|| decoded.as_ref().cloned().map_err(|error| format!("{error:#}")));
        self.observe(false, frame.kind, frame.payload.len(), shown);
        Poll::Ready(match decoded {
            Ok(message) => self.dispatch(message),
            Err(error) if error.is::<CodecFault>() || error.is::<UnexpectedBinary>() => Err(error),
            Err(error) => {
                self.complain(format_args!("dropped a frame that cannot be read: {error:#}"));
                Ok(Event::Heard)
            }
        })
    }

    fn dispatch(&mut self, message: Message) -> Result<Event> {
        match &*message.action() {
            // A peer that does not read has no use for one more pong.
            action::PING if !self.is_congested() => {
                return self.send(Message::new(action::PONG)).map(|()| Event::Heard);
            }
            action::PING | action::PONG => return Ok(Event::Heard),
            _ => {}
        }
        Ok(self.through_extensions(message, false).map_or(Event::Heard, Event::Message))
    }

    /// Outgoing messages meet the extensions in order and incoming ones in reverse, so that they nest.
    fn through_extensions(&mut self, message: Message, is_outgoing: bool) -> Option<Message> {
        if self.extensions.is_empty() || matches!(&*message.action(), action::PING | action::PONG) {
            return Some(message);
        }
        let (mut extensions, session) = (self.extensions.iter_mut(), &mut self.session);
        match is_outgoing {
            true => extensions.try_fold(message, |message, (_, extension)| extension.outgoing(session, message)),
            false => extensions.try_rfold(message, |message, (_, extension)| extension.incoming(session, message)),
        }
    }

    fn encode(&mut self, message: Message) -> Frame {
        let layouts = &self.session.layouts;
        if self.session.role == Role::Node
            && let Some(format) = &self.format
            && layouts.get(&message.action()).is_some()
        {
            match format.codec.encode(&message, layouts) {
                Ok(payload) => return Frame::new(format.codec.frame_kind(), payload),
                Err(error) => warn!("{} cannot encode a message ({error:#}); this link now gets json", format.name),
            }
            (self.format, self.session.uses_layouts) = (None, false);
        }
        Frame::new(FrameKind::Text, message.into_json())
    }

    fn decode(&self, frame: &Frame) -> Result<Message> {
        let is_watchdog = self.session.role == Role::Watchdog;
        let format = self.format.as_ref().filter(|format| is_watchdog && format.codec.frame_kind() == frame.kind);
        let decoded = format.map(|format| format.codec.decode(&frame.payload, &self.session.layouts));
        match (decoded, frame.kind) {
            (Some(Ok(message)), _) => Ok(message),
            (_, FrameKind::Text) => Message::parse(&frame.payload),
            (Some(error), _) => error,
            (None, _) if is_watchdog && self.is_started => bail!(UnexpectedBinary),
            (None, _) => bail!("it is Binary, and only Text is read here"),
        }
    }

    fn observe(&self, sent: bool, kind: FrameKind, plain_bytes: usize, shown: Option<Result<Message, String>>) {
        let wire_bytes = self.meter.0.swap(0, Relaxed);
        self.monitor.count_bytes(plain_bytes, wire_bytes);
        if let Some(message) = shown {
            let message = if plain_bytes > MAX_SHOWN_BYTES { Err("too large to show".into()) } else { message };
            self.monitor.publish(Sighting { time: SystemTime::now(), sent, kind, plain_bytes, wire_bytes, message });
        }
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        self.monitor.link_closed();
    }
}
