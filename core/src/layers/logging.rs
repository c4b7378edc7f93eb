//! Layers that only watch.

use super::FrameFilter;
use crate::hosts::host_of;
use crate::{Answer, Endpoint, Frame, Request, Resolver, Result, Source, Upgrade, Upgrader};
use tower::Layer;
use tracing::{debug, info, trace};

/// Logs one line for each resolve: the host, the player, the outcome, where the answer came from, and the time.
#[derive(Clone, Copy, Debug)]
pub struct RequestLoggingLayer;

impl Layer<Resolver> for RequestLoggingLayer {
    type Service = Resolver;

    fn layer(&self, inner: Resolver) -> Resolver {
        Resolver::from_fn(move |request: Request| {
            let line = Line { request: Some(request.clone()) };
            let answer = inner.handle(request);
            async move { answer.await.inspect(|answer| line.finish(answer)) }
        })
    }
}

/// The line that a request is owed, even if it is dropped.
struct Line {
    request: Option<Request>,
}

impl Line {
    fn finish(mut self, answer: &Answer) {
        let source = match answer.source {
            Source::Fresh => "fresh",
            Source::Shared => "shared",
            Source::Cached => "cached",
        };
        if answer.is_resolved() {
            return self.write("resolved", source, None);
        }
        let reason = answer.message.str("reason").unwrap_or("refused".into());
        self.write(&reason, source, answer.message.str("public_message").as_deref());
    }

    fn write(&mut self, outcome: &str, source: &str, why: Option<&str>) {
        let Some(request) = self.request.take() else { return };
        let (url, player) =
            (request.message().str("url").unwrap_or_default(), request.message().str("player").unwrap_or("-".into()));
        let (host, tenths) = (host_of(&url).unwrap_or("-"), request.received.elapsed().as_micros() as u64 / 100);
        let (gap, why) = why.map_or(("", ""), |why| ("  ", why));
        info!("{host}  {player}  {outcome}  {source}  {}.{} ms{gap}{why}", tenths / 10, tenths % 10);
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.write("abandoned", "-", None);
    }
}

/// Logs each upgrade and each link's end to the file, and at `trace` level each frame's kind and size.
#[derive(Clone, Copy, Debug)]
pub struct LinkLoggingLayer;

impl Layer<Upgrader> for LinkLoggingLayer {
    type Service = Upgrader;

    fn layer(&self, inner: Upgrader) -> Upgrader {
        inner.wrap(|upgrade: Upgrade, inner| async move {
            let (role, endpoint) = (upgrade.role(), upgrade.endpoint.clone());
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
