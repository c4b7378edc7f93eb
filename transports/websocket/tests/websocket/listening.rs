//! What a node answers to upgrades that are written out by hand.

use crate::{listen, transport};
use futures_util::StreamExt;
use http::HeaderMap;
use meshdog_core::Transport;
use meshdog_transport_websocket::Options;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

/// The key is RFC 6455's own example.
pub const REQUEST: &str = "GET /mesh HTTP/1.1\r\nHost: node\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
                       Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nSec-WebSocket-Version: 13\r\n\r\n";

/// The head of the answer to `request`, and the payload of the first frame if the upgrade was accepted.
async fn answer(request: &[u8]) -> (String, Option<Vec<u8>>) {
    let mut listener = listen(&transport(Options::default()), "ws://127.0.0.1:0").await;
    let port = listener.endpoint().url().port().unwrap();
    let mut client = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
    client.write_all(request).await.unwrap();
    let mut incoming = listener.accept().await.unwrap();
    assert_eq!(incoming.peer(), client.local_addr().ok());
    if incoming.offer().await.is_err() {
        return (crate::read_head(&mut client).await, None);
    }
    let frame = incoming.accept(HeaderMap::new()).await.unwrap().next().await.unwrap().unwrap();
    (crate::read_head(&mut client).await, Some(frame.payload.into()))
}

#[tokio::test]
async fn a_valid_upgrade_is_accepted_with_the_frame_that_follows_it() {
    for (from, to) in [
        ("", ""),
        ("Connection: Upgrade", "connection: keep-alive, UPGRADE"),
        ("websocket", "WebSocket"),
        ("/mesh", "/mesh?x=1"),
        ("/mesh", "http://node/mesh"),
    ] {
        let (head, payload) = answer(&[REQUEST.replace(from, to).as_bytes(), b"\x81\x82\0\0\0\0hi"].concat()).await;
        assert!(head.starts_with("HTTP/1.1 101 "), "{to}: {head}");
        assert!(head.contains("sec-websocket-accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n"));
        assert_eq!(payload.unwrap(), b"hi");
    }
}

#[tokio::test]
async fn an_invalid_upgrade_gets_the_status_for_its_mistake() {
    let endless = format!("GET /mesh HTTP/1.1\r\nX: {}", "x".repeat(32 << 10));
    for (from, to, status) in [
        ("/mesh", "/other", 404),
        ("Upgrade: websocket\r\n", "", 426),
        ("Connection: Upgrade", "Connection: close", 426),
        ("Version: 13", "Version: 8", 426),
        ("GET", "POST", 400),
        ("HTTP/1.1", "HTTP/1.0", 400),
        ("Host: node\r\n", "", 400),
        ("dGhlIHNhbXBsZSBub25jZQ==", "c2hvcnQ=", 400),
        ("Host: node", "Host: node\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==", 400),
        (REQUEST, "\x16\x03\x01", 400),
        (REQUEST, &endless[..32 << 10], 400),
    ] {
        let (head, _) = answer(REQUEST.replace(from, to).as_bytes()).await;
        assert_eq!(head.split(' ').nth(1), Some(&*status.to_string()), "{to:.40}: {head}");
        assert_eq!(head.contains("sec-websocket-version: 13"), status == 426);
    }
}

#[tokio::test]
async fn a_port_in_use_and_a_discovery_scheme_are_explained() {
    let transport = transport(Options::default());
    let first = listen(&transport, "ws://127.0.0.1:0").await;
    for (endpoint, advice) in [
        (first.endpoint(), "cannot listen on 127.0.0.1:"),
        ("http://127.0.0.1:0".parse().unwrap(), "write ws://"),
        ("wss://127.0.0.1:0".parse().unwrap(), "set cert_file"),
    ] {
        let error = transport.listen(&endpoint).await.err().unwrap().to_string();
        assert!(error.contains(advice), "{error}");
    }
}
