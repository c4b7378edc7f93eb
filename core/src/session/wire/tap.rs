//! Tells the monitor of one link and its frames.

use crate::message::Message;
use crate::monitor::{Monitor, Sighting};
use crate::transport::{Frame, FrameKind};
use crate::upgrade::Meter;
use std::sync::Arc;
use std::time::SystemTime;

/// The live view holds a backlog of messages, so it does not hold large ones.
const MAX_SHOWN_BYTES: usize = 64 << 10;

pub struct Tap {
    meter: Meter,
    monitor: Arc<Monitor>,
}

impl Tap {
    pub fn new(meter: Meter, monitor: Arc<Monitor>) -> Self {
        monitor.link_opened();
        Self { meter, monitor }
    }

    pub fn is_watched(&self) -> bool {
        self.monitor.is_tapped()
    }

    pub fn sent(&self, kind: FrameKind, plain_bytes: usize, shown: Option<Message>) {
        self.observe(true, kind, plain_bytes, shown.map(Ok));
    }

    pub fn received(&self, frame: &Frame, decoded: &anyhow::Result<Message>) {
        let shown = self.is_watched().then(|| decoded.as_ref().cloned().map_err(|error| format!("{error:#}")));
        self.observe(false, frame.kind, frame.payload.len(), shown);
    }

    fn observe(&self, sent: bool, kind: FrameKind, plain_bytes: usize, shown: Option<Result<Message, String>>) {
        let wire_bytes = self.meter.take();
        self.monitor.count_bytes(plain_bytes, wire_bytes);
        if let Some(message) = shown {
            let message = if plain_bytes > MAX_SHOWN_BYTES { Err("too large to show".into()) } else { message };
            self.monitor.publish(Sighting { time: SystemTime::now(), sent, kind, plain_bytes, wire_bytes, message });
        }
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        self.monitor.link_closed();
    }
}
