//! The reader beneath tungstenite, which knows no extension and refuses RSV1.
//!
//! It notes RSV1 and clears it. It never hands over bytes of two frames in one read, so when tungstenite
//! yields a message, the note is about that message and tungstenite holds no further input.

use bytes::{Buf, BytesMut};
use meshdog_core::reassembly::{Quota, SMALL_MESSAGE_BYTES};
use std::io::{self, Cursor};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_tungstenite::tungstenite::protocol::frame::FrameHeader;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, Data, OpCode};
use tokio_util::io::poll_read_buf;

/// The bounds of one read from the socket. Only a long frame gets more than the least.
const LEAST_READ: usize = 4 << 10;
const MOST_READ: usize = 64 << 10;
const MAX_CONTROL_BYTES: u64 = 125;
/// The first byte of a header without FIN, RSV2 and RSV3.
const RSV1_AND_OPCODE: u8 = 0x4f;

/// What an upgrade settled.
#[derive(Clone, Copy, Debug)]
pub struct Framing {
    /// Whether this end dialled, and so masks what it sends.
    pub is_client: bool,
    /// Whether permessage-deflate was agreed, which makes RSV1 legal.
    pub deflate: bool,
    /// The longest message, over all its fragments.
    pub max_message_bytes: usize,
}

/// The peer broke a rule, and is told so with `code`.
#[derive(Debug, thiserror::Error)]
#[error("{what}")]
pub struct Violation {
    pub code: CloseCode,
    what: String,
}

fn violation(code: CloseCode, what: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, Violation { code, what: what.to_string() })
}

pub struct FrameReader<S> {
    io: S,
    pub framing: Framing,
    buffer: BytesMut,
    /// How much of the current frame, header included, is still to be handed over.
    frame_left: usize,
    /// The length so far of a message whose last fragment has not begun.
    unfinished: Option<u64>,
    /// The type of the latest message if it is compressed. tungstenite is told Binary, as it would check Text.
    pub compressed: Option<Data>,
    /// Whether the socket has turned down output that tungstenite still holds.
    write_blocked: bool,
    /// Whether a buffer here or in tungstenite has grown past its idle size.
    grown: bool,
    /// A link that was dialled has none.
    quota: Option<Quota>,
}

impl<S> FrameReader<S> {
    pub fn new(io: S, early: &[u8], framing: Framing, quota: Option<Quota>) -> Self {
        Self {
            io,
            framing,
            buffer: early.into(),
            frame_left: 0,
            unfinished: None,
            compressed: None,
            write_blocked: false,
            grown: false,
            quota,
        }
    }

    pub fn is_between_messages(&self) -> bool {
        self.frame_left == 0 && self.unfinished.is_none() && self.buffer.is_empty()
    }

    pub fn holds_slot(&self) -> bool {
        self.quota.as_ref().is_some_and(Quota::is_claimed)
    }

    /// Whether tungstenite's buffers are empty and worth giving back. A slot is given back even with input at hand.
    pub fn should_shrink(&self) -> bool {
        let is_empty = self.frame_left == 0 && self.unfinished.is_none() && !self.write_blocked;
        is_empty && (self.grown && self.buffer.is_empty() || self.holds_slot())
    }

    pub fn shrink(&mut self) {
        self.buffer = self.buffer[..].into();
        self.grown = self.buffer.len() > LEAST_READ;
        self.quota.iter_mut().for_each(Quota::release);
    }

    fn poll_quota(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        let Some(quota) = &mut self.quota else { return Poll::Ready(Ok(())) };
        quota.poll_ready(cx).map_err(|overdue| violation(CloseCode::Policy, overdue))
    }

    /// A peer that does not read stops the link from reading, which must not let it keep a slot.
    fn note_output<T>(&mut self, cx: &mut Context, outcome: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        self.write_blocked = outcome.is_pending();
        if self.write_blocked {
            ready!(self.poll_quota(cx))?;
        }
        outcome
    }

    /// Checks and rewrites the header at the start of the buffer, if all of it is there.
    fn begin_frame(&mut self) -> io::Result<()> {
        let broken = |what| Err(violation(CloseCode::Protocol, what));
        let mut cursor = Cursor::new(&self.buffer);
        let parsed = FrameHeader::parse(&mut cursor);
        let Some((header, length)) = parsed.map_err(|it| violation(CloseCode::Protocol, it))? else {
            return Ok(());
        };
        let header_length = cursor.position() as usize;
        if header_length != header.len(length) {
            return broken("a frame's length is not in its shortest form");
        }
        match header.opcode {
            OpCode::Control(_) if length > MAX_CONTROL_BYTES => {
                return broken("a control frame is over 125 bytes");
            }
            OpCode::Control(_) => {}
            OpCode::Data(kind) => {
                let total = self.unfinished.unwrap_or(0).saturating_add(length);
                let limit = self.framing.max_message_bytes;
                if total > limit as u64 {
                    let what = format!("a message is over the limit of {limit} bytes");
                    return Err(violation(CloseCode::Size, what));
                }
                self.unfinished = (!header.is_final).then_some(total);
                self.grown |= length > LEAST_READ as u64;
                if total > SMALL_MESSAGE_BYTES {
                    self.quota.iter_mut().for_each(Quota::claim);
                }
                // Wherever RSV1 is left in place, tungstenite refuses it.
                if kind != Data::Continue {
                    self.compressed = (header.rsv1 && self.framing.deflate).then_some(kind);
                    if self.compressed.is_some() {
                        self.buffer[0] &= !RSV1_AND_OPCODE;
                        self.buffer[0] |= u8::from(OpCode::Data(Data::Binary));
                    }
                }
            }
        }
        self.frame_left = header_length + length as usize;
        Ok(())
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for FrameReader<S> {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, out: &mut ReadBuf) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        loop {
            if this.frame_left == 0 && !this.buffer.is_empty() {
                this.begin_frame()?;
            }
            ready!(this.poll_quota(cx))?;
            if this.frame_left > 0 && !this.buffer.is_empty() {
                let count = this.frame_left.min(this.buffer.len()).min(out.remaining());
                out.put_slice(&this.buffer[..count]);
                this.buffer.advance(count);
                this.frame_left -= count;
                return Poll::Ready(Ok(()));
            }
            this.buffer.reserve(this.frame_left.clamp(LEAST_READ, MOST_READ) - this.buffer.len());
            if ready!(poll_read_buf(Pin::new(&mut this.io), cx, &mut this.buffer))? == 0 {
                return Poll::Ready(Ok(()));
            }
        }
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for FrameReader<S> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.grown |= bytes.len() > LEAST_READ;
        let written = Pin::new(&mut self.io).poll_write(cx, bytes);
        self.note_output(cx, written)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        let flushed = Pin::new(&mut self.io).poll_flush(cx);
        self.note_output(cx, flushed)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}
