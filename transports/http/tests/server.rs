//! The server, on loopback. The WebSocket transport's tests cover TLS and upgrades.

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::StatusCode;
use meshdog_http::{Body, ConnectionLimit, Limits, Peer, Request, Response, Routes, Server, Service, text};
use std::io;
use std::net::SocketAddr;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

const GET: &str = "GET / HTTP/1.1\r\nHost: a\r\n\r\n";
const SHORT: Duration = Duration::from_millis(100);

struct Running {
    address: SocketAddr,
    shutdown: CancellationToken,
    task: JoinHandle<()>,
}

impl Running {
    async fn start(limits: Limits, respond: impl Fn(Request) -> Response + Send + Sync + 'static) -> Self {
        let server = Server::bind("127.0.0.1:0".parse().unwrap(), None, limits).await.unwrap();
        let service = Service::new(move |request| std::future::ready(respond(request)));
        let shutdown = CancellationToken::new();
        Self { address: server.address(), task: tokio::spawn(server.serve(service, shutdown.clone())), shutdown }
    }

    async fn send(&self, request: &str) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        stream
    }
}

fn hello(_: Request) -> Response {
    text(StatusCode::OK, "hello")
}

/// What arrives up to `end`, or `None` if the connection ends first.
async fn read_until(stream: &mut TcpStream, end: &str) -> Option<String> {
    let mut read = String::new();
    while !read.ends_with(end) {
        read.push(stream.read_u8().await.ok()?.into());
    }
    Some(read)
}

#[tokio::test]
async fn each_request_on_a_connection_has_the_peers_address() {
    let tell = |request: Request| text(StatusCode::OK, format!("{}!", request.extensions().get::<Peer>().unwrap().0));
    let server = Running::start(Limits::default(), tell).await;
    let mut stream = server.send(&GET.repeat(2)).await;
    for _ in 0..2 {
        let response = read_until(&mut stream, "!").await.unwrap();
        assert!(response.ends_with(&format!("\r\n\r\n{}!", stream.local_addr().unwrap())), "{response}");
    }
}

#[tokio::test]
async fn a_slow_head_and_an_idle_connection_are_closed() {
    let server = Running::start(Limits { head_timeout: SHORT, ..Limits::default() }, hello).await;
    for request in ["", "GET / HTTP/1.1\r\n", GET] {
        assert_eq!(read_until(&mut server.send(request).await, "the end").await, None, "{request}");
    }
}

#[tokio::test]
async fn a_body_that_is_not_read_is_dropped() {
    let dropped = CancellationToken::new();
    let token = dropped.clone();
    let endless = move |_| {
        let guard = token.clone().drop_guard();
        Response::new(Body::stream(stream::repeat_with(move || {
            let _held = &guard;
            io::Result::Ok(Bytes::from_static(&[0; 1 << 16]))
        })))
    };
    let server = Running::start(Limits { write_timeout: SHORT, ..Limits::default() }, endless).await;
    let _unread = server.send(GET).await;
    dropped.cancelled().await;
}

#[tokio::test]
async fn a_body_that_fails_does_not_look_whole() {
    let failing = |_| Response::new(Body::stream(stream::iter([Ok("part".into()), Err(io::Error::other("lost"))])));
    let server = Running::start(Limits::default(), failing).await;
    assert_eq!(read_until(&mut server.send(GET).await, "\r\n0\r\n\r\n").await, None);
}

#[tokio::test]
async fn a_drain_closes_the_port_and_idle_connections_and_finishes_responses() {
    let released = CancellationToken::new();
    let token = released.clone();
    let held_back = move |request: Request| {
        if request.uri() == "/" {
            return hello(request);
        }
        let last = stream::once(token.clone().cancelled_owned()).map(|()| "last");
        Response::new(Body::stream(stream::iter(["first"]).chain(last).map(|piece| io::Result::Ok(piece.into()))))
    };
    let server = Running::start(Limits { head_timeout: Duration::from_hours(1), ..Limits::default() }, held_back).await;
    let mut idle = server.send(GET).await;
    let mut busy = server.send("GET /slow HTTP/1.1\r\nHost: a\r\n\r\n").await;
    read_until(&mut idle, "hello").await.unwrap();
    read_until(&mut busy, "first").await.unwrap();

    server.shutdown.cancel();
    assert_eq!(read_until(&mut idle, "more").await, None);
    assert!(!server.task.is_finished());
    released.cancel();
    read_until(&mut busy, "last\r\n0\r\n\r\n").await.unwrap();
    server.task.await.unwrap();
}

#[tokio::test]
async fn a_connection_over_the_limit_is_closed_until_another_ends() {
    let limits = Limits { connections: 2, head_timeout: Duration::from_hours(1), ..Limits::default() };
    let server = Running::start(limits, hello).await;
    let mut first = server.send(GET).await;
    read_until(&mut first, "hello").await.unwrap();
    assert_eq!(read_until(&mut server.send(GET).await, "hello").await, None);
    drop(first);
    while read_until(&mut server.send(GET).await, "hello").await.is_none() {}
}

#[test]
fn one_client_gets_at_most_half_of_what_others_leave() {
    let limit = ConnectionLimit::new(16);
    let take_all = |peer: &str| Vec::from_iter(std::iter::from_fn(|| limit.admit(peer.parse().unwrap())));
    let first = take_all("2001:db8::1");
    assert_eq!(first.len(), 8);
    assert!(take_all("2001:db8::2").is_empty(), "a /64 is one client");
    assert_eq!(take_all("192.0.2.1").len(), 4);
    drop(first);
    assert_eq!(take_all("192.0.2.1").len(), 8);
}

#[tokio::test]
async fn the_longest_prefix_of_whole_segments_wins() {
    let routes = Routes::default();
    let mount = |prefix, status| {
        routes.mount(prefix, Service::new(move |_| async move { text(StatusCode::from_u16(status).unwrap(), "") }))
    };
    let status = async |path| Some(routes.find(path)?.call(Request::default()).await.status().as_u16());
    let _media = mount("/media/", 201).unwrap();
    let live = mount("/media/live", 202).unwrap();
    for (path, expected) in [
        ("/media", Some(201)),
        ("/media/lively", Some(201)),
        ("/media/live/1", Some(202)),
        ("/mediator", None),
        ("/", None),
    ] {
        assert_eq!(status(path).await, expected, "{path}");
    }
    assert!(mount("/media", 203).is_err() && mount("media", 203).is_err());
    drop(live);
    let _root = mount("/", 204).unwrap();
    assert_eq!(status("/media/live/1").await, Some(201));
    assert_eq!(status("/mediator").await, Some(204));
}
