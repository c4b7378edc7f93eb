//! A link layer that only watches.

use crate::config::Endpoint;
use crate::filter::FrameFilter;
use crate::transport::Frame;
use crate::upgrade::{Upgrade, Upgrader};
use anyhow::Result;
use tower::Layer;
use tracing::{debug, trace};

/// Logs each upgrade and each link's end to the file, and at `trace` level each frame's kind and size.
#[derive(Clone, Copy, Debug)]
pub struct LinkLoggingLayer;

impl Layer<Upgrader> for LinkLoggingLayer {
    type Service = Upgrader;

    fn layer(&self, inner: Upgrader) -> Upgrader {
        inner.wrap(|upgrade: Upgrade, inner| async move {
            let role = upgrade.role();
            let endpoint = upgrade.endpoint.clone();
            let upgraded = inner.handle(upgrade).await;
            let connection = upgraded.inspect_err(|error| debug!("[link] {endpoint}: no upgrade: {error:#}"))?;
            let extensions = connection.headers.get(http::header::SEC_WEBSOCKET_EXTENSIONS);
            let extensions = extensions.and_then(|value| value.to_str().ok()).unwrap_or("<none>");
            debug!("[link] {endpoint}: upgraded, role={role:?} extensions={extensions}");
            Ok(connection.filtered(FrameLog { endpoint, sent: 0, received: 0 }))
        })
    }
}

struct FrameLog {
    endpoint: Endpoint,
    sent: u64,
    received: u64,
}

impl FrameFilter for FrameLog {
    fn outgoing(&mut self, frame: Frame) -> Result<Frame> {
        self.sent += 1;
        trace!("[link] {}: sent {:?}, {} bytes", self.endpoint, frame.kind, frame.payload.len());
        Ok(frame)
    }

    fn incoming(&mut self, frame: Frame) -> Result<Frame> {
        self.received += 1;
        trace!("[link] {}: received {:?}, {} bytes", self.endpoint, frame.kind, frame.payload.len());
        Ok(frame)
    }
}

impl Drop for FrameLog {
    fn drop(&mut self) {
        debug!("[link] {}: closed after sending {} frames and receiving {}", self.endpoint, self.sent, self.received);
    }
}
