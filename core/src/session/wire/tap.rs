//! Tells the monitor of one link and its frames.

use crate::message::Message;
use crate::monitor::{Monitor, Sighting};
use crate::transport::{Frame, FrameKind};
use crate::upgrade::Meter;
use bytes::Bytes;
use std::sync::Arc;
use std::time::SystemTime;

pub struct Tap {
    link: u64,
    meter: Meter,
    monitor: Arc<Monitor>,
}

impl Tap {
    pub fn new(meter: Meter, monitor: Arc<Monitor>) -> Self {
        Self { link: monitor.link_opened(), meter, monitor }
    }

    pub fn is_watched(&self) -> bool {
        self.monitor.feed.has_readers()
    }

    /// `shown` is the frame's message and payload, if the link was watched when it was queued.
    pub fn sent(&self, kind: FrameKind, plain_bytes: usize, shown: Option<(Message, Bytes)>) {
        let wire_bytes = self.count(plain_bytes);
        if let Some((message, payload)) = shown {
            self.show(true, kind, &payload, wire_bytes, Ok(message));
        }
    }

    pub fn received(&self, frame: &Frame, decoded: &anyhow::Result<Message>) {
        let wire_bytes = self.count(frame.payload.len());
        if self.is_watched() {
            let message = decoded.as_ref().cloned().map_err(|error| format!("{error:#}"));
            self.show(false, frame.kind, &frame.payload, wire_bytes, message);
        }
    }

    /// Counts a frame, and returns its size on the wire.
    fn count(&self, plain_bytes: usize) -> usize {
        let wire_bytes = self.meter.take();
        self.monitor.count_bytes(plain_bytes, wire_bytes);
        wire_bytes
    }

    fn show(&self, sent: bool, kind: FrameKind, payload: &[u8], wire_bytes: usize, message: Result<Message, String>) {
        self.monitor.feed.publish(Sighting {
            time: SystemTime::now(),
            link: self.link,
            sent,
            kind,
            plain_bytes: payload.len(),
            wire_bytes,
            message,
            // A copy, since the frame's own bytes may keep a much larger buffer alive.
            payload: Some(Bytes::copy_from_slice(payload)),
            room: None,
        });
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        self.monitor.link_closed();
    }
}
