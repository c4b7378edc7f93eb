//! The transport and the compression layer against Node's `ws` package, which Node must find through NODE_PATH.
#![cfg(unix)]

use crate::{listen, transport};
use futures_util::{SinkExt, StreamExt};
use http::HeaderMap;
use meshdog_core::layers::{CompressionLayer, CompressionOptions};
use meshdog_core::tower::Layer;
use meshdog_core::{Frame, FrameKind, Upgrade, Upgrader};
use meshdog_transport_websocket::Options;
use std::process::Stdio;
use std::sync::Arc;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

fn node(arguments: &[&str]) -> Child {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/websocket/echo.js");
    let mut command = Command::new("node");
    command.arg(script).args(arguments).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap()
}

async fn converse(upgrade: Upgrade, mut node: Child) {
    let compression = CompressionLayer::new(CompressionOptions::default()).unwrap();
    let upgrader = compression.layer(Upgrader::from_fn(Upgrade::complete));
    let mut connection = upgrader.handle(upgrade).await.unwrap();
    assert!(connection.headers.contains_key("sec-websocket-extensions"));
    let mut random = fastrand::Rng::with_seed(1);
    for length in [0, 1, 100, 100, 0, 5000, 300_000, 100] {
        let text = Frame::new(FrameKind::Text, "é🎬 ".repeat(length));
        let noise = Frame::new(FrameKind::Binary, Vec::from_iter((0..length).map(|_| random.u8(..))));
        for frame in [text, noise] {
            connection.link.send(frame.clone()).await.unwrap();
            assert!(connection.link.next().await.unwrap().unwrap() == frame, "{length}");
        }
    }
    connection.link.close().await.unwrap();
    assert!(node.wait().await.unwrap().success(), "Node saw a normal close");
}

#[tokio::test]
#[ignore = "needs Node and its ws package"]
async fn dials_a_ws_server() {
    for terms in [
        "{}",
        r#"{"serverNoContextTakeover": true, "clientNoContextTakeover": true}"#,
        r#"{"serverMaxWindowBits": 9, "clientMaxWindowBits": 9}"#,
        r#"{"clientMaxWindowBits": 8}"#,
    ] {
        let mut node = node(&[terms]);
        let url = BufReader::new(node.stdout.as_mut().unwrap()).lines().next_line().await.unwrap();
        let endpoint = url.expect("Node finds ws").parse().unwrap();
        let transport = Arc::new(transport(Options::default()));
        converse(Upgrade::dial(transport, endpoint, HeaderMap::new()), node).await;
    }
}

#[tokio::test]
#[ignore = "needs Node and its ws package"]
async fn accepts_a_ws_client() {
    let mut listener = listen(&transport(Options::default()), "ws://127.0.0.1:0").await;
    for terms in [
        "{}",
        r#"{"serverNoContextTakeover": true, "clientNoContextTakeover": true}"#,
        r#"{"serverMaxWindowBits": 9, "clientMaxWindowBits": 9}"#,
        r#"{"serverMaxWindowBits": 8}"#,
    ] {
        let mut node = node(&[terms, &listener.endpoint().to_string()]);
        let mut incoming = tokio::select! {
            incoming = listener.accept() => incoming.unwrap(),
            status = node.wait() => panic!("Node ended early: {status:?}"),
        };
        let offer = incoming.offer().await.unwrap();
        converse(Upgrade::accept(incoming, listener.endpoint(), offer), node).await;
    }
}
