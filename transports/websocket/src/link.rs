//! A link on an upgraded connection. tungstenite masks, reassembles, checks Text and answers pings.

use crate::reader::{FrameReader, Framing, Violation};
use anyhow::{Error, Result, ensure};
use futures_util::{FutureExt, Sink, SinkExt, Stream, StreamExt};
use meshdog_core::reassembly::Quota;
use meshdog_core::{BadFrame, Duplex, Frame, FrameKind, Link};
use meshdog_http::Io;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::Sleep;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::error::ProtocolError;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{CloseCode, Data, OpCode};
use tokio_tungstenite::tungstenite::protocol::{CloseFrame, Role, WebSocketConfig, frame};
use tokio_tungstenite::tungstenite::{self, Message};

/// Small, because tungstenite zeroes this much for each frame. The frame reader makes the system calls.
const READ_BUFFER: usize = 1 << 10;
/// Frames are gathered into one write until a flush, or until there is this much.
const WRITE_BATCH: usize = 64 << 10;
/// How long the peer has to finish the closing handshake.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// A link on a connection whose upgrade is done. `early` is what was read past the upgrade's head.
pub fn link(io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static, early: &[u8], framing: Framing) -> Link {
    link_with_quota(io, early, framing, None)
}

pub(crate) fn link_with_quota(io: impl Io + 'static, early: &[u8], framing: Framing, quota: Option<Quota>) -> Link {
    Box::pin(Socket {
        stream: Some(open(FrameReader::new(io, early, framing, quota))),
        state: State::Open,
        unflushed: false,
        receiver: Waker::noop().clone(),
        close_called: false,
        close_code: CloseCode::Normal,
        close_timer: None,
    })
}

fn open<S: AsyncRead + AsyncWrite + Unpin>(reader: FrameReader<S>) -> WebSocketStream<FrameReader<S>> {
    let role = if reader.framing.is_client { Role::Client } else { Role::Server };
    let config = WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER)
        .write_buffer_size(WRITE_BATCH)
        // This bounds the pongs owed to a peer that never reads.
        .max_write_buffer_size(reader.framing.max_message_bytes.saturating_add(2 * WRITE_BATCH))
        .max_message_size(None)
        .max_frame_size(None);
    WebSocketStream::from_raw_socket(reader, role, Some(config)).now_or_never().expect("wrapping a socket does no I/O")
}

struct Socket<S> {
    /// Empty only within `shrink_if_idle`.
    stream: Option<WebSocketStream<FrameReader<S>>>,
    state: State,
    unflushed: bool,
    /// The task that waits for a frame, which may not be the one that closes.
    receiver: Waker,
    close_called: bool,
    close_code: CloseCode,
    close_timer: Option<Pin<Box<Sleep>>>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Open,
    /// Our Close is queued, and the peer's is awaited.
    CloseSent,
    /// The peer's Close has come. A client now waits for the server to end the connection.
    CloseReceived,
    ShuttingDown,
    Closed,
}

impl<S: AsyncRead + AsyncWrite + Unpin> Socket<S> {
    fn stream(&mut self) -> &mut WebSocketStream<FrameReader<S>> {
        self.stream.as_mut().expect("it is put back at once")
    }

    /// tungstenite never gives memory back. Between messages it holds nothing else, so a new one takes its place.
    fn shrink_if_idle(&mut self) {
        if self.stream().get_ref().should_shrink() && !self.unflushed && self.state == State::Open {
            self.stream = self.stream.take().map(|stream| {
                let mut reader = stream.into_inner();
                reader.shrink();
                open(reader)
            });
        }
    }

    /// A slot is given back at the end of its message, since a busy link may never be idle.
    fn received(&mut self, frame: Frame) -> Poll<Option<Result<Frame>>> {
        if self.stream().get_ref().holds_slot() {
            self.shrink_if_idle();
        }
        Poll::Ready(Some(Ok(frame)))
    }

    fn send_close(&mut self, code: CloseCode) -> tungstenite::Result<()> {
        let close = CloseFrame { code, reason: Default::default() };
        self.stream().start_send_unpin(Message::Close(Some(close)))
    }

    /// Ends the link, and tells the peer what it did wrong if the socket takes that at once.
    fn fail(&mut self, error: tungstenite::Error) -> Option<Error> {
        self.state = State::Closed;
        let (code, error) = match error {
            tungstenite::Error::Protocol(ProtocolError::ResetWithoutClosingHandshake) => {
                let cut_short = !self.stream().get_ref().is_between_messages();
                return cut_short.then(|| Error::msg("the connection ended within a message"));
            }
            tungstenite::Error::Io(error) => match error.downcast::<Violation>() {
                Ok(violation) => (violation.code, violation.into()),
                Err(error) => return Some(error.into()),
            },
            tungstenite::Error::Utf8(_) => (CloseCode::Invalid, Error::msg("text is not UTF-8")),
            other => (CloseCode::Protocol, plain(other)),
        };
        self.send_close(code).ok();
        Some(error.context("the peer broke the WebSocket protocol"))
    }

    /// Drives the closing handshake to its end, or to the timeout.
    fn poll_closed(&mut self, cx: &mut Context) -> Poll<()> {
        if self.poll_handshake(cx).is_pending() {
            let timer = || Box::pin(tokio::time::sleep(CLOSE_TIMEOUT));
            ready!(self.close_timer.get_or_insert_with(timer).poll_unpin(cx));
        }
        self.state = State::Closed;
        Poll::Ready(())
    }

    fn poll_handshake(&mut self, cx: &mut Context) -> Poll<()> {
        while matches!(self.state, State::CloseSent | State::CloseReceived) {
            if !matches!(ready!(self.stream().poll_next_unpin(cx)), Some(Ok(_))) {
                self.state = State::ShuttingDown;
            }
        }
        if self.state == State::ShuttingDown {
            ready!(Pin::new(self.stream().get_mut()).poll_shutdown(cx)).ok();
        }
        Poll::Ready(())
    }
}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Duplex for Socket<S> {
    fn blame_peer(mut self: Pin<&mut Self>, fault: BadFrame) {
        self.close_code = match fault {
            BadFrame::TooLarge => CloseCode::Size,
            BadFrame::Invalid => CloseCode::Invalid,
        };
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> Stream for Socket<S> {
    type Item = Result<Frame>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Result<Frame>>> {
        while self.state == State::Open && !self.close_called {
            let Poll::Ready(next) = self.stream().poll_next_unpin(cx) else {
                self.receiver.clone_from(cx.waker());
                self.shrink_if_idle();
                return Poll::Pending;
            };
            match next {
                Some(Ok(Message::Text(text))) => return self.received(Frame::new(FrameKind::Text, text)),
                Some(Ok(Message::Binary(payload))) => {
                    let (kind, compressed) = match self.stream().get_ref().compressed {
                        Some(Data::Text) => (FrameKind::Text, true),
                        other => (FrameKind::Binary, other.is_some()),
                    };
                    return self.received(Frame { kind, compressed, payload });
                }
                Some(Ok(Message::Close(close))) => {
                    if let Some(close) = close.filter(|close| close.code != CloseCode::Normal) {
                        tracing::debug!("the peer closed the link: {close}");
                    }
                    self.state = State::CloseReceived;
                }
                Some(Ok(_)) => {}
                Some(Err(error)) => return Poll::Ready(self.fail(error).map(Err)),
                None => self.state = State::Closed,
            }
        }
        if self.close_called {
            // The handshake is `poll_close`'s to finish, and two tasks would take each other's wake-ups.
            return Poll::Ready(None);
        }
        self.poll_closed(cx).map(|()| None)
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> Sink<Frame> for Socket<S> {
    type Error = Error;

    fn poll_ready(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Result<()>> {
        self.stream().poll_ready_unpin(cx).map_err(plain)
    }

    fn start_send(mut self: Pin<&mut Self>, frame: Frame) -> Result<()> {
        let Framing { deflate, max_message_bytes: limit, .. } = self.stream().get_ref().framing;
        ensure!(self.state == State::Open, "the link is closed");
        ensure!(frame.payload.len() <= limit, "a message is over the limit of {limit} bytes");
        ensure!(deflate || !frame.compressed, "compression was not agreed on this link");
        let kind = match frame.kind {
            FrameKind::Text => Data::Text,
            FrameKind::Binary => Data::Binary,
        };
        let mut raw = frame::Frame::message(frame.payload, OpCode::Data(kind), true);
        raw.header_mut().rsv1 = frame.compressed;
        self.unflushed = true;
        self.stream().start_send_unpin(Message::Frame(raw)).map_err(plain)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Result<()>> {
        ready!(self.stream().poll_flush_unpin(cx)).map_err(plain)?;
        self.unflushed = false;
        self.shrink_if_idle();
        Poll::Ready(Ok(()))
    }

    fn poll_close(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Result<()>> {
        self.close_called = true;
        std::mem::replace(&mut self.receiver, Waker::noop().clone()).wake();
        if self.state == State::Open {
            ready!(self.as_mut().poll_ready(cx))?;
            self.state = State::CloseSent;
            let code = self.close_code;
            self.send_close(code).map_err(plain)?;
        }
        if self.state == State::CloseSent {
            ready!(self.as_mut().poll_flush(cx))?;
        }
        self.poll_closed(cx).map(Ok)
    }
}

/// tungstenite's errors repeat their source in their own text.
fn plain(error: tungstenite::Error) -> Error {
    match error {
        tungstenite::Error::Io(error) => error.into(),
        tungstenite::Error::Protocol(error) => Error::msg(error.to_string()),
        tungstenite::Error::WriteBufferFull(_) => Error::msg("the peer pings but does not read"),
        other => Error::msg(other.to_string()),
    }
}
