//! Links over scripted bytes.

use fastrand::Rng;
use futures_util::{FutureExt, SinkExt, StreamExt};
use meshdog_core::layers::FrameFilter;
use meshdog_core::{BadFrame, Connection, Frame, FrameKind, Link, Result, lock};
use meshdog_transport_websocket::{Framing, link};
use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf, duplex};

const LIMIT: usize = 100_000;
const SERVER: Framing = Framing { is_client: false, deflate: true, max_message_bytes: LIMIT };
const CLIENT: Framing = Framing { is_client: true, ..SERVER };
const FIN: u8 = 0x80;
const RSV1: u8 = 0x40;
const TEXT: u8 = 1;
const BINARY: u8 = 2;
const CLOSE: u8 = FIN | 8;
const PING: u8 = FIN | 9;

type Writes = Arc<Mutex<Vec<Vec<u8>>>>;

/// Gives its chunks one by one, with a wait between them, and records each write.
struct Script {
    chunks: VecDeque<Vec<u8>>,
    writes: Writes,
}

impl AsyncRead for Script {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, out: &mut ReadBuf) -> Poll<io::Result<()>> {
        if self.chunks.pop_front_if(|chunk| chunk.is_empty()).is_some() {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        if let Some(chunk) = self.chunks.front_mut() {
            out.put_slice(chunk.drain(..chunk.len().min(out.remaining())).as_slice());
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Script {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        lock(&self.writes).push(bytes.into());
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

/// The first chunk arrives with the upgrade.
fn scripted(mut chunks: VecDeque<Vec<u8>>, framing: Framing) -> (Link, Writes) {
    let early = chunks.pop_front().unwrap_or_default();
    let writes = Writes::default();
    (link(Script { chunks, writes: writes.clone() }, &early, framing), writes)
}

fn wire(first_byte: u8, payload: &[u8], masked: bool) -> Vec<u8> {
    let mut bytes = match payload.len() {
        short @ ..126 => vec![first_byte, short as u8],
        medium @ ..65536 => [&[first_byte, 126][..], &(medium as u16).to_be_bytes()].concat(),
        long => [&[first_byte, 127][..], &(long as u64).to_be_bytes()].concat(),
    };
    let mask = if masked { [0x37, 0xfa, 0x21, 0x3d] } else { [0; 4] };
    if masked {
        bytes[1] |= 0x80;
        bytes.extend(mask);
    }
    bytes.extend(payload.iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask));
    bytes
}

/// `bytes` in pieces, of which some may be empty.
fn cut(bytes: &[u8], most_cuts: usize, random: &mut Rng) -> VecDeque<Vec<u8>> {
    let mut ends = Vec::from_iter((0..random.usize(..=most_cuts)).map(|_| random.usize(..=bytes.len())));
    ends.extend([0, bytes.len()]);
    ends.sort();
    ends.windows(2).map(|pair| bytes[pair[0]..pair[1]].into()).collect()
}

/// Some messages, and how a peer might send them.
fn conversation(masked: bool, random: &mut Rng) -> (Vec<Frame>, Vec<u8>) {
    let mut frames = Vec::new();
    let mut bytes = Vec::new();
    for _ in 0..random.usize(1..6) {
        let is_text = random.bool();
        let compressed = random.bool();
        let longest = random.choice([0, 4, 4, 130, 130, 130, 5000, 24_000]).unwrap();
        let text = String::from_iter((0..random.usize(..=longest)).map(|_| random.char(..)));
        let mut payload = text.into_bytes();
        if compressed || !is_text {
            random.fill(&mut payload);
        }
        let fragments = cut(&payload, 3, random);
        let mut first_byte = if is_text { TEXT } else { BINARY } | if compressed { RSV1 } else { 0 };
        for (index, fragment) in fragments.iter().enumerate() {
            let fin = if index + 1 == fragments.len() { FIN } else { 0 };
            bytes.extend(wire(std::mem::take(&mut first_byte) | fin, fragment, masked));
            if random.u8(..4) == 0 {
                bytes.extend(wire(PING, b"between", masked));
            }
        }
        let kind = if is_text { FrameKind::Text } else { FrameKind::Binary };
        frames.push(Frame { kind, compressed, payload: payload.into() });
    }
    (frames, bytes)
}

#[tokio::test]
async fn any_fragmentation_and_chunking_gives_the_same_frames() {
    for seed in 0..400 {
        let random = &mut Rng::with_seed(seed);
        let framing = if random.bool() { CLIENT } else { SERVER };
        let (frames, bytes) = conversation(!framing.is_client, random);
        let (mut link, _) = scripted(cut(&bytes, 60, random), framing);
        for frame in &frames {
            assert!(link.next().await.unwrap().unwrap() == *frame, "seed {seed}");
            // A large write makes the link renew its buffers at the next chance, which must lose nothing.
            link.send(Frame::new(FrameKind::Binary, vec![0; 5000])).await.unwrap();
        }
        assert!(link.next().await.is_none(), "seed {seed}");
    }
}

#[tokio::test]
async fn any_bytes_end_in_at_most_one_error_and_no_panic() {
    for seed in 0..1500 {
        let random = &mut Rng::with_seed(seed);
        let framing = Framing { is_client: random.bool(), deflate: random.u8(..4) > 0, ..SERVER };
        let (_, mut bytes) = conversation(!framing.is_client, random);
        bytes.truncate(400);
        for _ in 0..random.usize(1..8) {
            let reach = random.usize(1..=bytes.len());
            bytes[random.usize(..reach)] = random.u8(..);
        }
        let read: Vec<_> = scripted(cut(&bytes, 8, random), framing).0.collect().await;
        assert!(read.iter().rev().skip(1).all(Result::is_ok), "seed {seed}");
    }
}

#[tokio::test]
async fn a_broken_rule_is_an_error_and_the_peer_gets_its_close_code() {
    let frame = |first_byte, payload: &[u8]| wire(first_byte, payload, true);
    let header_only = |first_byte, length| frame(first_byte, &vec![0; length])[..14].to_vec();
    let no_deflate = Framing { deflate: false, ..SERVER };
    for (what, framing, bytes, code) in [
        ("RSV1 not agreed", no_deflate, frame(FIN | RSV1 | TEXT, b"a"), 1002),
        ("RSV1 on a continuation", SERVER, [frame(RSV1 | TEXT, b"a"), frame(FIN | RSV1, b"b")].concat(), 1002),
        ("RSV1 on a ping", SERVER, frame(PING | RSV1, b""), 1002),
        ("RSV2 beside RSV1", SERVER, frame(FIN | RSV1 | 0x20 | TEXT, b"a"), 1002),
        ("a message within a message", SERVER, [frame(TEXT, b"a"), frame(FIN | RSV1 | TEXT, b"b")].concat(), 1002),
        ("no mask", SERVER, wire(FIN | TEXT, b"a", false), 1002),
        ("a padded length", SERVER, vec![FIN | BINARY, 0xfe, 0, 1, 0, 0, 0, 0, 7], 1002),
        ("a long ping", SERVER, header_only(PING, 126), 1002),
        ("bad UTF-8", SERVER, frame(FIN | TEXT, b"\xff"), 1007),
        ("a long frame", SERVER, header_only(FIN | BINARY, LIMIT + 1), 1009),
        ("long fragments", SERVER, [frame(BINARY, b"a"), header_only(FIN, LIMIT)].concat(), 1009),
        ("the longest length", SERVER, [&[FIN | BINARY][..], &[0xff; 13]].concat(), 1009),
    ] {
        let (mut link, writes) = scripted([bytes].into(), framing);
        assert!(link.next().await.unwrap().is_err(), "{what}");
        assert_eq!(lock(&writes).concat(), wire(CLOSE, &u16::to_be_bytes(code), false), "{what}");
    }
    let (mut client, _) = scripted([frame(FIN | TEXT, b"masked")].into(), CLIENT);
    assert!(client.next().await.unwrap().is_err());
}

struct Refusing(BadFrame);

impl FrameFilter for Refusing {
    fn outgoing(&mut self, frame: Frame) -> Result<Frame> {
        Ok(frame)
    }

    fn incoming(&mut self, _: Frame) -> Result<Frame> {
        Err(self.0.into())
    }
}

#[tokio::test]
async fn a_frame_that_a_layer_refuses_sets_the_close_code() {
    for (fault, code) in [(BadFrame::TooLarge, 1009), (BadFrame::Invalid, 1007)] {
        let (link, writes) = scripted([wire(FIN | TEXT, b"a", true)].into(), SERVER);
        let connection = Connection { endpoint: "ws://a".parse().unwrap(), headers: Default::default(), link };
        let mut link = connection.filtered(Refusing(fault)).link;
        assert!(link.next().await.unwrap().is_err());
        link.close().await.unwrap();
        assert_eq!(lock(&writes).concat(), wire(CLOSE, &u16::to_be_bytes(code), false));
    }
}

#[tokio::test]
async fn frames_fed_before_a_flush_go_out_in_one_write() {
    let (mut link, writes) = scripted([].into(), SERVER);
    for _ in 0..50 {
        link.feed(Frame { compressed: true, ..Frame::new(FrameKind::Text, "abc") }).await.unwrap();
    }
    link.flush().await.unwrap();
    assert_eq!(*lock(&writes), [wire(FIN | RSV1 | TEXT, b"abc", false).repeat(50)]);
}

#[tokio::test]
async fn a_close_waits_for_the_peers_and_then_ends_the_connection() {
    let (near, mut far) = duplex(64);
    let mut link = link(near, &[], SERVER);
    assert!(link.close().now_or_never().is_none());
    far.write_all(&wire(CLOSE, &[], true)).await.unwrap();
    link.close().now_or_never().unwrap().unwrap();
    let mut sent = Vec::new();
    far.read_to_end(&mut sent).await.unwrap();
    assert_eq!(sent, wire(CLOSE, &1000_u16.to_be_bytes(), false));
}

#[tokio::test(start_paused = true)]
async fn a_peer_that_never_finishes_closing_is_not_waited_for() {
    let (near, _far) = duplex(64);
    let (mut sink, mut stream) = link(near, &[], CLIENT).split();
    let reader = tokio::spawn(async move { stream.next().await.is_none() });
    tokio::task::yield_now().await;
    sink.close().await.unwrap();
    assert!(reader.await.unwrap());

    let (near, _far) = duplex(64);
    assert!(link(near, &wire(CLOSE, &[], false), CLIENT).next().await.is_none());
}

#[test]
fn an_idle_link_is_small_even_after_a_large_message() {
    let mut kept = None;
    let held = allocation_counter::measure(|| {
        let chunks = [vec![], wire(FIN | BINARY, &[7; LIMIT], true)];
        let io = tokio::io::join(Script { chunks: chunks.into(), writes: Writes::default() }, tokio::io::sink());
        let mut link = link(io, &[], SERVER);
        assert!(link.next().now_or_never().is_none());
        let frame = link.next().now_or_never().unwrap().unwrap().unwrap();
        link.send(frame).now_or_never().unwrap().unwrap();
        assert!(link.next().now_or_never().is_none());
        kept = Some(link);
    });
    assert!(held.bytes_max > LIMIT as u64 && held.bytes_current < 8 << 10, "{held:?}");
}
