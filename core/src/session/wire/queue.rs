//! The frames that a link has not taken yet.

use super::tap::Tap;
use crate::message::Message;
use crate::protocol::MAX_MESSAGE_BYTES;
use crate::transport::{Frame, Link};
use anyhow::{Result, ensure};
use futures_util::SinkExt;
use std::collections::VecDeque;
use std::task::{Context, Poll, ready};

/// With this much queued, no more work is taken on until the link has taken it.
const CONGESTED_BYTES: usize = 64 << 10;
/// Work already under way may add to that, up to here.
const MAX_QUEUED_BYTES: usize = 2 * MAX_MESSAGE_BYTES;

#[derive(Default)]
pub struct SendQueue {
    /// Each with its message, if the live view wants it.
    frames: VecDeque<(Frame, Option<Message>)>,
    bytes: usize,
    needs_flush: bool,
}

impl SendQueue {
    pub fn is_congested(&self) -> bool {
        self.bytes >= CONGESTED_BYTES
    }

    pub fn push(&mut self, frame: Frame, shown: Option<Message>) -> Result<()> {
        self.bytes += frame.payload.len();
        ensure!(self.bytes <= MAX_QUEUED_BYTES, "the peer does not read");
        self.frames.push_back((frame, shown));
        Ok(())
    }

    pub fn poll_write(&mut self, link: &mut Link, tap: &Tap, cx: &mut Context) -> Poll<Result<()>> {
        while !self.frames.is_empty() {
            ready!(link.poll_ready_unpin(cx))?;
            let Some((frame, shown)) = self.frames.pop_front() else { break };
            let kind = frame.kind;
            let plain_bytes = frame.payload.len();
            self.bytes -= plain_bytes;
            self.needs_flush = true;
            let shown = shown.map(|message| (message, frame.payload.clone()));
            link.start_send_unpin(frame)?;
            tap.sent(kind, plain_bytes, shown);
        }
        if self.needs_flush {
            ready!(link.poll_flush_unpin(cx))?;
            self.needs_flush = false;
            self.frames.shrink_to(32);
        }
        Poll::Ready(Ok(()))
    }
}
