//! The byte stream beneath hyper.

use bytes::Bytes;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};

/// A connection, whether plain, encrypted or tunnelled.
pub trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

/// An upgraded connection, and what was read from it past the last head.
///
/// One that this crate's server accepted, or that hyper was given as a `Box<dyn Io>`, sheds its wrappers.
pub fn unwrap_upgraded(upgraded: Upgraded) -> (Box<dyn Io>, Bytes) {
    let upgraded = match upgraded.downcast::<TokioIo<Socket>>() {
        Ok(parts) => return (parts.io.into_inner().io, parts.read_buf),
        Err(other) => other,
    };
    match upgraded.downcast::<TokioIo<Box<dyn Io>>>() {
        Ok(parts) => (parts.io.into_inner(), parts.read_buf),
        Err(other) => (Box::new(TokioIo::new(other)), Bytes::new()),
    }
}

/// Fails a write that makes no progress for `write_timeout`. hyper has no such limit.
pub(crate) struct Socket {
    io: Box<dyn Io>,
    write_timeout: Duration,
    stalled: Option<Pin<Box<Sleep>>>,
    has_written: bool,
}

impl Socket {
    pub fn new(io: Box<dyn Io>, write_timeout: Duration) -> Self {
        Self { io, write_timeout, stalled: None, has_written: false }
    }

    fn poll_output<T>(
        &mut self,
        cx: &mut Context,
        output: impl FnOnce(Pin<&mut Box<dyn Io>>, &mut Context) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let outcome = output(Pin::new(&mut self.io), cx);
        if outcome.is_ready() {
            self.stalled = None;
            return outcome;
        }
        ready!(self.stalled.get_or_insert_with(|| Box::pin(sleep(self.write_timeout))).as_mut().poll(cx));
        Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, "the peer does not read")))
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, out: &mut ReadBuf) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(cx, out)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(mut self: Pin<&mut Self>, cx: &mut Context, slices: &[IoSlice]) -> Poll<io::Result<usize>> {
        let is_first = !std::mem::replace(&mut self.has_written, true);
        // A node answers every unreadable upgrade with 400, and hyper's own answer to a long head cannot be set.
        if is_first && let Some(rest) = slices.first().and_then(|head| head.strip_prefix(b"HTTP/1.1 431")) {
            return self.poll_output(cx, |io, cx| io.poll_write(cx, &[b"HTTP/1.1 400", rest].concat()));
        }
        self.poll_output(cx, |io, cx| io.poll_write_vectored(cx, slices))
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.poll_output(cx, |io, cx| io.poll_flush(cx))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.poll_output(cx, |io, cx| io.poll_shutdown(cx))
    }
}
