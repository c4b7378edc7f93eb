//! Frames on a byte stream.

use crate::framing::{Framing, HEADER_BYTES, take_frame};
use anyhow::{Error, Result, anyhow};
use bytes::BytesMut;
use meshdog_core::futures_util::{Sink, SinkExt, Stream};
use meshdog_core::protocol::MAX_MESSAGE_BYTES;
use meshdog_core::reassembly::{Quota, SMALL_MESSAGE_BYTES};
use meshdog_core::{Duplex, Frame, Link};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::codec::FramedWrite;
use tokio_util::io::poll_read_buf;

/// The least that one read has room for.
const READ_BYTES: usize = 4 << 10;

/// Bytes in both directions, reliable and in order.
pub trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin + 'static> ByteStream for S {}

pub struct StreamLink {
    stream: FramedWrite<Box<dyn ByteStream>, Framing>,
    input: BytesMut,
    /// Set in a node, for a peer that has an address.
    quota: Option<Quota>,
}

impl StreamLink {
    pub fn new(stream: Box<dyn ByteStream>, limit: usize) -> Self {
        Self { stream: FramedWrite::new(stream, Framing::new(limit)), input: BytesMut::new(), quota: None }
    }

    pub fn upgraded(mut self, quota: Option<Quota>) -> Link {
        self.stream.encoder_mut().limit = MAX_MESSAGE_BYTES;
        Box::pin(Self { quota, ..self })
    }
}

impl Duplex for StreamLink {}

impl Stream for StreamLink {
    type Item = Result<Frame>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Self::Item>> {
        let Self { stream, input, quota } = self.get_mut();
        loop {
            let length = stream.encoder().announced_length(input)?.unwrap_or(0);
            let missing = (HEADER_BYTES + length).saturating_sub(input.len());
            if missing == 0 {
                quota.iter_mut().for_each(Quota::release);
                return Poll::Ready(Some(Ok(take_frame(input))));
            }
            if let Some(quota) = quota.as_mut().filter(|_| length as u64 > SMALL_MESSAGE_BYTES) {
                quota.claim();
                ready!(quota.poll_ready(cx))?;
            }
            if input.capacity() - input.len() < missing {
                input.reserve(missing.max(READ_BYTES));
            }
            if ready!(poll_read_buf(Pin::new(stream.get_mut()), cx, input))? == 0 {
                return Poll::Ready((!input.is_empty()).then(|| Err(anyhow!("the peer hung up within a frame"))));
            }
        }
    }
}

impl Sink<Frame> for StreamLink {
    type Error = Error;

    fn poll_ready(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Result<()>> {
        self.stream.poll_ready_unpin(cx)
    }

    fn start_send(mut self: Pin<&mut Self>, frame: Frame) -> Result<()> {
        self.stream.start_send_unpin(frame)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Result<()>> {
        self.stream.poll_flush_unpin(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Result<()>> {
        self.stream.poll_close_unpin(cx)
    }
}
