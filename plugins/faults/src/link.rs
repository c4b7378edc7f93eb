//! A link with a lane in each direction. Frames keep their order, so a delay holds up those behind it.

use crate::lane::Lane;
use meshdog_core::futures_util::{Sink, Stream};
use meshdog_core::{BadFrame, Duplex, Error, Frame, Link, Result};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

pub struct FaultyLink {
    /// `None` once it has been cut: it is dropped, so that the peer gets no goodbye.
    link: Option<Link>,
    sent: Lane,
    received: Lane,
}

impl FaultyLink {
    pub fn new(link: Link, sent: Lane, received: Lane) -> Self {
        Self { link: Some(link), sent, received }
    }

    fn link(&mut self) -> Result<Pin<&mut dyn Duplex>> {
        match &mut self.link {
            Some(link) => Ok(link.as_mut()),
            None => Err(Error::msg("the link has been cut")),
        }
    }

    fn poll_send_held(&mut self, cx: &mut Context) -> Poll<Result<()>> {
        while !self.sent.is_empty() {
            // The frames before a delayed one must not wait for it in the transport's buffer.
            let _ = self.link()?.poll_flush(cx)?;
            ready!(self.sent.poll_due(cx));
            ready!(self.link()?.poll_ready(cx))?;
            self.send_due()?;
        }
        Poll::Ready(Ok(()))
    }

    fn send_due(&mut self) -> Result<()> {
        self.sent.pop().map_or(Ok(()), |frame| self.link()?.start_send(frame))
    }
}

impl Duplex for FaultyLink {
    fn blame_peer(mut self: Pin<&mut Self>, fault: BadFrame) {
        self.link.iter_mut().for_each(|link| link.as_mut().blame_peer(fault));
    }

    fn compression(&self) -> Option<String> {
        self.link.as_ref()?.compression()
    }
}

impl Stream for FaultyLink {
    type Item = Result<Frame>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Self::Item>> {
        loop {
            ready!(self.received.poll_due(cx));
            if let Some(frame) = self.received.pop() {
                return Poll::Ready(Some(Ok(frame)));
            }
            let Some(frame) = ready!(self.link()?.poll_next(cx)?) else { return Poll::Ready(None) };
            self.received.push(frame).inspect_err(|_| self.link = None)?;
        }
    }
}

impl Sink<Frame> for FaultyLink {
    type Error = Error;

    fn poll_ready(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Result<()>> {
        ready!(self.poll_send_held(cx))?;
        self.link()?.poll_ready(cx)
    }

    fn start_send(mut self: Pin<&mut Self>, frame: Frame) -> Result<()> {
        self.sent.push(frame).inspect_err(|_| self.link = None)?;
        self.send_due()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Result<()>> {
        ready!(self.poll_send_held(cx))?;
        self.link()?.poll_flush(cx)
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Result<()>> {
        ready!(self.poll_send_held(cx))?;
        self.link()?.poll_close(cx)
    }
}
