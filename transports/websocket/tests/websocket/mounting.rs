//! Routes on a node's port, and a node at a route of another server.

use crate::listening::REQUEST;
use crate::{listen, read_head, transport};
use axum::Router;
use axum::extract::ConnectInfo;
use futures_util::{SinkExt, StreamExt, stream};
use http::{HeaderMap, StatusCode};
use meshdog_core::testkit::{check_transport, connect};
use meshdog_core::{Connection, Endpoint, Frame, FrameKind, Listener, Refused, Result, Transport, async_trait};
use meshdog_http::{Body, Peer, Response, Routes, Service, text};
use meshdog_transport_websocket::{Options, UpgradeListener, mount};
use std::net::SocketAddr;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

async fn listen_with(routes: &Routes) -> Box<dyn Listener> {
    listen(&transport(Options::default()).with_routes(routes.clone()), "ws://127.0.0.1:0").await
}

/// A connection whose first request, for `path`, the listener has read and found to be no upgrade.
async fn get(listener: &mut dyn Listener, path: &str) -> TcpStream {
    let port = listener.endpoint().url().port().unwrap();
    let mut client = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    client.write_all(format!("GET {path} HTTP/1.1\r\nHost: node\r\n\r\n").as_bytes()).await.unwrap();
    assert!(listener.accept().await.unwrap().offer().await.is_err());
    client
}

fn tells_peer() -> Service {
    Service::new(async |request: meshdog_http::Request| {
        let mut response = text(StatusCode::OK, "");
        let peer = request.extensions().get::<Peer>().unwrap().0.to_string();
        response.headers_mut().insert("peer", peer.try_into().unwrap());
        response
    })
}

#[tokio::test]
async fn a_route_is_served_while_it_is_mounted_and_never_hides_the_node() {
    let routes = Routes::default();
    let mut listener = listen_with(&routes).await;
    let mounted = routes.mount("/", tells_peer()).unwrap();
    let mut client = get(&mut *listener, "/media/1").await;
    assert!(read_head(&mut client).await.contains(&format!("peer: {}\r\n", client.local_addr().unwrap())));
    connect(&transport(Options::default()), &mut *listener).await;
    drop(mounted);
    assert!(read_head(&mut get(&mut *listener, "/media/1").await).await.starts_with("HTTP/1.1 404 "));
}

#[tokio::test]
async fn a_connection_that_began_with_a_route_can_become_a_link() {
    let routes = Routes::default();
    let _mounted = routes.mount("/media", tells_peer()).unwrap();
    let mut listener = listen_with(&routes).await;
    let mut client = get(&mut *listener, "/media").await;
    read_head(&mut client).await;
    client.write_all(&[REQUEST.as_bytes(), b"\x81\x82\0\0\0\0hi"].concat()).await.unwrap();
    let mut incoming = listener.accept().await.unwrap();
    assert_eq!(incoming.peer(), client.local_addr().ok());
    incoming.offer().await.unwrap();
    let mut link = incoming.accept(HeaderMap::new()).await.unwrap();
    assert_eq!(link.next().await.unwrap().unwrap().payload, "hi");
    assert!(read_head(&mut client).await.starts_with("HTTP/1.1 101 "));
}

#[tokio::test]
async fn closing_the_port_lets_a_routes_response_finish() {
    let routes = Routes::default();
    let released = CancellationToken::new();
    let token = released.clone();
    let held_back = Service::new(move |_| {
        let body = stream::once(token.clone().cancelled_owned()).map(|()| Result::<_>::Ok("last".into()));
        async { Response::new(Body::stream(body)) }
    });
    let _mounted = routes.mount("/media", held_back).unwrap();
    let mut client = get(&mut *listen_with(&routes).await, "/media").await;
    read_head(&mut client).await;
    released.cancel();
    routes.drained().await;
    let mut rest = String::new();
    client.read_to_string(&mut rest).await.unwrap();
    assert_eq!(rest, "4\r\nlast\r\n0\r\n\r\n");
}

/// Listens at a route of an axum server.
struct InAxum {
    knows_peers: bool,
}

impl InAxum {
    async fn start(&self) -> Result<UpgradeListener> {
        let port = TcpListener::bind("127.0.0.1:0").await?;
        let endpoint = format!("ws://{}/api/node", port.local_addr()?).parse()?;
        let (service, listener) =
            mount(endpoint, |extensions| extensions.get::<ConnectInfo<SocketAddr>>().map(|info| info.0));
        let app = Router::new().nest("/api", Router::new().route_service("/node", service));
        if self.knows_peers {
            tokio::spawn(axum::serve(port, app.into_make_service_with_connect_info::<SocketAddr>()).into_future());
        } else {
            tokio::spawn(axum::serve(port, app).into_future());
        }
        Ok(listener)
    }
}

#[async_trait]
impl Transport for InAxum {
    async fn dial(&self, endpoint: &Endpoint, headers: HeaderMap) -> Result<Connection> {
        transport(Options::default()).dial(endpoint, headers).await
    }

    async fn listen(&self, _: &Endpoint) -> Result<Box<dyn Listener>> {
        Ok(Box::new(self.start().await?))
    }
}

#[tokio::test]
async fn a_node_in_axum_keeps_the_transport_contract() {
    check_transport(&InAxum { knows_peers: true }, &"ws://127.0.0.1:0".parse().unwrap()).await;
}

#[tokio::test]
async fn a_node_in_axum_sees_the_peers_address() {
    let mut listener = InAxum { knows_peers: true }.start().await.unwrap();
    let mut client = TcpStream::connect(("127.0.0.1", listener.endpoint().url().port().unwrap())).await.unwrap();
    client.write_all(REQUEST.replace("/mesh", "/api/node").as_bytes()).await.unwrap();
    let incoming = listener.accept().await.unwrap();
    assert_eq!(incoming.peer(), client.local_addr().ok());
    incoming.accept(HeaderMap::new()).await.unwrap().send(Frame::new(FrameKind::Text, "")).await.unwrap();
    assert!(read_head(&mut client).await.starts_with("HTTP/1.1 101 "));
}

#[tokio::test]
async fn a_server_that_hides_the_peers_address_lets_nobody_in() {
    let server = InAxum { knows_peers: false };
    let listener = server.start().await.unwrap();
    let error = server.dial(&listener.endpoint(), HeaderMap::new()).await.err().unwrap();
    let refused = error.downcast::<Refused>().unwrap();
    assert!(refused.status == 500 && refused.reason.contains("with_connect_info"), "{refused}");
}

#[tokio::test]
async fn a_node_mounted_for_this_machine_refuses_others() {
    for (endpoint, status) in [("ws://127.0.0.1/mesh", 403), ("wss://node.example/mesh", 426)] {
        let (service, _listener) = mount(endpoint.parse().unwrap(), |_| "192.0.2.1:1".parse().ok());
        assert_eq!(service.oneshot(http::Request::new(())).await.unwrap().status(), status, "{endpoint}");
    }
}
