//! `tcp://`, and a transport that is made from streams in memory.

use meshdog_core::futures_util::StreamExt;
use meshdog_core::http::HeaderMap;
use meshdog_core::testkit::check_transport;
use meshdog_core::{Endpoint, Link, Listener, Result, Transport, lock};
use meshdog_transport_stream::{Acceptor, StreamTransport, tcp};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::io::{AsyncWriteExt, DuplexStream, duplex};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

const HEAD: &[u8] = b"\0\0\0\0\x0d{\"version\":1}";
const LARGE: usize = 1 << 20;

fn url(text: &str) -> Endpoint {
    text.parse().unwrap()
}

struct Queue(mpsc::Receiver<DuplexStream>);

impl Acceptor for Queue {
    type Stream = DuplexStream;

    async fn accept(&mut self) -> Result<(DuplexStream, Option<SocketAddr>)> {
        Ok((self.0.recv().await.unwrap(), Some("192.0.2.1:1".parse()?)))
    }
}

/// A transport that listens once, and a way to open raw streams to it.
fn in_memory() -> (StreamTransport, impl Fn() -> Result<DuplexStream>) {
    let (sender, receiver) = mpsc::channel(1);
    let receiver = Arc::new(Mutex::new(Some(receiver)));
    let open = move || {
        let (ours, theirs) = duplex(1024);
        sender.try_send(theirs)?;
        Ok(ours)
    };
    let connect = open.clone();
    let transport = StreamTransport::new(move |_| std::future::ready(connect()))
        .listening(move |_| std::future::ready(Ok(Queue(lock(&receiver).take().unwrap()))));
    (transport, open)
}

#[tokio::test]
async fn tcp_keeps_the_transport_contract() {
    check_transport(&tcp(), &url("tcp://127.0.0.1:0")).await;
}

#[tokio::test]
async fn any_byte_stream_keeps_the_transport_contract() {
    check_transport(&in_memory().0, &url("memory:")).await;
}

#[tokio::test]
async fn tcp_names_its_peer_and_leaves_no_local_name_to_dns() {
    let transport = tcp();
    let mut listener = transport.listen(&url("tcp://node.localhost:0")).await.unwrap();
    let client =
        tokio::net::TcpStream::connect(("127.0.0.1", listener.endpoint().url().port().unwrap())).await.unwrap();
    assert_eq!(listener.accept().await.unwrap().peer(), client.local_addr().ok());
}

#[tokio::test]
async fn a_tcp_url_without_a_host_and_port_is_explained() {
    for text in ["tcp://127.0.0.1", "tcp:localhost:1", "tcp:///path", "tcp:"] {
        let error = tcp().listen(&url(text)).await.err().unwrap();
        assert!(format!("{error:#}").contains("tcp://127.0.0.1:7422"), "{text}");
    }
}

#[test]
fn loopback_is_local_under_any_scheme() {
    for scheme in ["tcp", "ws", "other"] {
        let is_local = |host| url(&format!("{scheme}://{host}:1")).is_local();
        for host in ["127.0.0.1", "127.9.9.9", "[::1]", "[::ffff:127.0.0.1]", "LocalHost"] {
            assert!(is_local(host), "{scheme}://{host}");
        }
        for host in ["0.0.0.0", "[::]", "192.0.2.1", "127.0.0.1.example", "localhost.example"] {
            assert!(!is_local(host), "{scheme}://{host}");
        }
    }
}

async fn upgraded(listener: &mut dyn Listener, client: &mut DuplexStream) -> Link {
    client.write_all(HEAD).await.unwrap();
    let mut incoming = listener.accept().await.unwrap();
    incoming.offer().await.unwrap();
    incoming.accept(HeaderMap::new()).await.unwrap()
}

/// Sends all but the last byte of a large frame, and says whether the node took them within a second.
async fn is_read(client: &mut DuplexStream, link: &mut Link) -> bool {
    let unfinished = [&[0][..], &(LARGE as u32).to_be_bytes(), &vec![b'x'; LARGE - 1]].concat();
    tokio::select! {
        written = timeout(Duration::from_secs(1), client.write_all(&unfinished)) => written.is_ok(),
        ended = link.next() => panic!("{ended:?}"),
    }
}

#[tokio::test(start_paused = true)]
async fn one_client_cannot_fill_a_node_with_unfinished_frames() {
    let (transport, open) = in_memory();
    let mut listener = transport.listen(&url("memory:")).await.unwrap();
    let started = Instant::now();
    let mut links = Vec::new();
    for has_room in [true, true, false] {
        let mut client = open().unwrap();
        let mut link = upgraded(&mut *listener, &mut client).await;
        assert_eq!(is_read(&mut client, &mut link).await, has_room);
        links.push((client, link));
    }

    let mut client = open().unwrap();
    let mut link = upgraded(&mut *listener, &mut client).await;
    client.write_all(b"\0\0\0\0\x02hi").await.unwrap();
    assert_eq!(link.next().await.unwrap().unwrap().payload, "hi", "a small frame never waits");

    assert!(links[0].1.next().await.unwrap().is_err(), "a stalled frame gives way");
    assert_eq!(started.elapsed().as_secs(), 5);
}
