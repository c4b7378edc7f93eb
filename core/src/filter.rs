//! The simple way to wrap a link.

use crate::transport::{BadFrame, Connection, Duplex, Frame, Link};
use anyhow::Result;
use futures_util::{Sink, Stream};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

/// Sees, and may change, each frame of one link. An error closes the link.
pub trait FrameFilter: Send + Unpin + 'static {
    /// A frame on its way to the transport.
    fn outgoing(&mut self, frame: Frame) -> Result<Frame>;

    /// A frame on its way to the session.
    fn incoming(&mut self, frame: Frame) -> Result<Frame>;

    /// The name of its compression, if it compresses, for `status` and `probe` to show.
    fn compression(&self) -> Option<String> {
        None
    }
}

impl Connection {
    /// This connection, with its frames passing through `filter`.
    pub fn filtered(self, filter: impl FrameFilter) -> Self {
        Self { link: Box::pin(Filtered { link: self.link, filter }), ..self }
    }
}

struct Filtered<F> {
    link: Link,
    filter: F,
}

impl<F: FrameFilter> Duplex for Filtered<F> {
    fn blame_peer(mut self: Pin<&mut Self>, fault: BadFrame) {
        self.link.as_mut().blame_peer(fault);
    }

    fn compression(&self) -> Option<String> {
        [self.filter.compression(), self.link.compression()].into_iter().flatten().reduce(|a, b| format!("{a}, {b}"))
    }
}

impl<F: FrameFilter> Stream for Filtered<F> {
    type Item = Result<Frame>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Self::Item>> {
        let Some(frame) = ready!(self.link.as_mut().poll_next(cx)?) else { return Poll::Ready(None) };
        let filtered = self.filter.incoming(frame);
        if let Err(error) = &filtered {
            self.blame_peer(error.downcast_ref().copied().unwrap_or(BadFrame::Invalid));
        }
        Poll::Ready(Some(filtered))
    }
}

impl<F: FrameFilter> Sink<Frame> for Filtered<F> {
    type Error = anyhow::Error;

    fn poll_ready(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Result<()>> {
        self.link.as_mut().poll_ready(cx)
    }

    fn start_send(mut self: Pin<&mut Self>, frame: Frame) -> Result<()> {
        let frame = self.filter.outgoing(frame)?;
        self.link.as_mut().start_send(frame)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Result<()>> {
        self.link.as_mut().poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Result<()>> {
        self.link.as_mut().poll_close(cx)
    }
}
