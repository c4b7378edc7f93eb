//! The WebSocket transport, on loopback.

use meshdog_core::testkit::check_transport;
use meshdog_transport_websocket::{Options, WebSocket};

#[tokio::test]
async fn keeps_the_transport_contract() {
    let transport = WebSocket::new(Options::default()).unwrap();
    check_transport(&transport, &"ws://127.0.0.1:0".parse().unwrap()).await;
}
