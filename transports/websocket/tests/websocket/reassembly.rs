//! How a node shares the room for unfinished messages.

use crate::listening::REQUEST;
use crate::{listen, read_head, transport};
use futures_util::{SinkExt, StreamExt};
use http::HeaderMap;
use meshdog_core::{Frame, FrameKind, Link, Listener};
use meshdog_transport_websocket::Options;
use std::net::Ipv4Addr;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

/// Large enough to need a slot, and small enough for a socket's buffer.
const LARGE: u16 = 20_000;
const MOMENT: Duration = Duration::from_millis(100);

struct Pair {
    peer: TcpStream,
    link: Link,
}

async fn node() -> Box<dyn Listener> {
    listen(&transport(Options::default()), "ws://127.0.0.1:0").await
}

/// A whole frame, masked with zeros.
fn frame(is_final: bool, length: u16) -> Vec<u8> {
    let first_byte = if is_final { 0x82 } else { 0x02 };
    [&[first_byte, 0xfe][..], &length.to_be_bytes(), &vec![0; 4 + usize::from(length)]].concat()
}

impl Pair {
    /// A link of the client numbered `client`, which has sent `bytes`.
    async fn new(node: &mut dyn Listener, client: u8, bytes: &[u8]) -> Self {
        let mut peer = TcpStream::connect(("127.0.0.1", node.endpoint().url().port().unwrap())).await.unwrap();
        peer.write_all(&[REQUEST.as_bytes(), bytes].concat()).await.unwrap();
        let mut incoming = node.accept().await.unwrap();
        incoming.offer().await.unwrap();
        incoming.set_client(Ipv4Addr::new(192, 0, 2, client).into());
        let link = incoming.accept(HeaderMap::new()).await.unwrap();
        read_head(&mut peer).await;
        Self { peer, link }
    }

    /// One whose large message has begun, and does not end.
    async fn stalled(node: &mut dyn Listener, client: u8) -> Self {
        let mut pair = Self::new(node, client, &frame(false, LARGE)).await;
        assert!(pair.is_waiting().await);
        pair
    }

    async fn is_waiting(&mut self) -> bool {
        timeout(MOMENT, self.link.next()).await.is_err()
    }

    async fn next_length(&mut self) -> u16 {
        self.link.next().await.unwrap().unwrap().payload.len().try_into().unwrap()
    }
}

async fn pass_the_time_limit() {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(6)).await;
    tokio::time::resume();
}

#[tokio::test]
async fn a_client_that_stalls_holds_up_only_its_own_large_messages() {
    let node = &mut *node().await;
    let stalled = [Pair::stalled(node, 1).await, Pair::stalled(node, 1).await];
    let mut third = Pair::new(node, 1, &frame(true, LARGE)).await;
    assert!(third.is_waiting().await);
    assert_eq!(Pair::new(node, 1, &frame(true, 200)).await.next_length().await, 200);
    assert_eq!(Pair::new(node, 2, &frame(true, LARGE)).await.next_length().await, LARGE);
    drop(stalled);
    assert_eq!(third.next_length().await, LARGE);
}

#[tokio::test]
async fn a_stalled_message_is_closed_with_1008_once_others_need_its_room() {
    let node = &mut *node().await;
    let mut stalled = vec![Pair::stalled(node, 0).await];
    pass_the_time_limit().await;
    assert!(stalled[0].is_waiting().await, "it may be slow while there is room");
    for client in 1..8 {
        stalled.push(Pair::stalled(node, client).await);
    }
    let mut honest = Pair::new(node, 8, &frame(true, LARGE)).await;
    assert!(honest.is_waiting().await);

    pass_the_time_limit().await;
    let Pair { mut peer, mut link } = stalled.remove(0);
    let error = link.next().await.unwrap().unwrap_err();
    assert!(format!("{error:#}").contains("not finished"), "{error:#}");
    assert_eq!(peer.read_u32().await.unwrap(), 0x8802_0000 + 1008);
    drop(link);
    assert_eq!(honest.next_length().await, LARGE);
}

#[tokio::test]
async fn a_peer_cannot_keep_its_room_by_not_reading() {
    let node = &mut *node().await;
    let _other = Pair::stalled(node, 1).await;
    let mut deaf = Pair::stalled(node, 1).await;
    let flood = async { while deaf.link.send(Frame::new(FrameKind::Binary, vec![0; 1 << 20])).await.is_ok() {} };
    tokio::time::pause();
    timeout(Duration::from_secs(6), flood).await.expect("a write fails at the time limit");
}

#[tokio::test]
async fn a_finished_message_frees_its_room_though_the_next_has_begun() {
    let node = &mut *node().await;
    let mut open = Vec::new();
    for _ in 0..3 {
        let pair = Pair::new(node, 1, &[frame(true, LARGE), frame(false, 200)].concat()).await;
        assert_eq!(open.push_mut(pair).next_length().await, LARGE);
    }
}

#[test]
fn many_unfinished_messages_take_the_memory_of_a_few() {
    const DECLARED: u64 = 4_000_000;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let start = [&[0x82, 0xff][..], &DECLARED.to_be_bytes(), &[0; 1000]].concat();
    for (clients, messages_held) in [(1, 2), (112, 8)] {
        let memory = allocation_counter::measure(|| {
            runtime.block_on(async {
                let node = &mut *node().await;
                let mut pairs = Vec::new();
                for link in 0..112 {
                    pairs.push(Pair::new(node, link % clients, &start).await);
                }
                futures_util::future::join_all(pairs.iter_mut().map(Pair::is_waiting)).await;
            });
        });
        assert_eq!(memory.bytes_max / DECLARED, messages_held, "{clients} clients: {memory:?}");
    }
}
