//! The WebSocket transport, on loopback.

mod dialling;
mod frames;
mod listening;
mod mounting;
mod node_ws;
mod reassembly;
mod tls;

use http::HeaderMap;
use meshdog_core::testkit::check_transport;
use meshdog_core::{Listener, Transport};
use meshdog_transport_websocket::{Options, WebSocket};
use tokio::io::{AsyncRead, AsyncReadExt};

fn transport(options: Options) -> WebSocket {
    WebSocket::new(options).unwrap()
}

async fn listen(transport: &WebSocket, url: &str) -> Box<dyn Listener> {
    transport.listen(&url.parse().unwrap()).await.unwrap()
}

async fn dial_error(transport: &WebSocket, url: &str) -> String {
    format!("{:#}", transport.dial(&url.parse().unwrap(), HeaderMap::new()).await.err().unwrap())
}

async fn read_head(stream: &mut (impl AsyncRead + Unpin)) -> String {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(stream.read_u8().await.unwrap().into());
    }
    head
}

#[tokio::test]
async fn keeps_the_transport_contract() {
    check_transport(&transport(Options::default()), &"ws://127.0.0.1:0".parse().unwrap()).await;
}
