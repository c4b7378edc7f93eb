//! What a watchdog sends, and makes of answers that are written out by hand.

use crate::{dial_error, read_head, transport};
use futures_util::StreamExt;
use http::HeaderMap;
use http::header::AUTHORIZATION;
use meshdog_core::{Connection, Transport};
use meshdog_transport_websocket::{Options, WebSocket};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;

const UPGRADED: &str = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
                        Sec-WebSocket-Accept: ACCEPT\r\n\r\n";
const TUNNELLED: &str = "HTTP/1.1 200 OK\r\n\r\n";

/// A port that gives `answers` in turn on one connection, and the requests that it got.
async fn server(answers: &[&str]) -> (u16, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let answers = Vec::from_iter(answers.iter().map(ToString::to_string));
    let port = listener.local_addr().unwrap().port();
    let serve = async move {
        let mut stream = listener.accept().await.unwrap().0;
        let mut requests = String::new();
        for answer in answers {
            requests += &read_head(&mut stream).await;
            let key = requests.lines().find_map(|line| line.strip_prefix("sec-websocket-key: "));
            let answer = answer.replace("ACCEPT", &derive_accept_key(key.unwrap_or("").as_bytes()));
            let latin_1 = Vec::from_iter(answer.chars().map(|letter| letter as u8));
            stream.write_all(&latin_1).await.unwrap();
        }
        requests
    };
    (port, tokio::spawn(serve))
}

async fn dial_with_token(options: Options, url: &str) -> Connection {
    let offer = HeaderMap::from_iter([(AUTHORIZATION, "Bearer token".parse().unwrap())]);
    transport(options).dial(&url.parse().unwrap(), offer).await.unwrap()
}

fn with_header(name: &str, value: &str) -> Options {
    Options { headers: [(name.into(), value.into())].into(), ..Options::default() }
}

fn redirect(location: &str) -> String {
    format!("HTTP/1.1 302 Found\r\nLocation: {location}\r\n\r\n")
}

#[tokio::test]
async fn a_frame_with_the_101_is_kept_and_an_empty_subprotocol_is_no_error() {
    let upgraded = UPGRADED.replace("\r\n\r\n", "\r\nSec-WebSocket-Protocol: \r\n\r\n\u{81}\x02hi");
    let (port, request) = server(&[&format!("HTTP/1.1 103 Early Hints\r\n\r\n{upgraded}")]).await;
    let url = format!("ws://localhost:{port}?q=1#f");
    let mut connection = dial_with_token(with_header("X-Key", "k"), &url).await;
    assert_eq!(connection.link.next().await.unwrap().unwrap().payload, "hi");
    let request = request.await.unwrap();
    assert!(request.starts_with("GET /mesh?q=1 HTTP/1.1\r\n"));
    for line in [&format!("host: localhost:{port}"), "x-key: k", "authorization: Bearer token"] {
        assert!(request.lines().any(|sent| sent == line), "{line}: {request}");
    }
}

#[tokio::test]
async fn a_faulty_answer_fails_the_dial() {
    for (from, to, named) in [
        ("ACCEPT", "d3Jvbmc=", "does not match"),
        ("websocket", "h2c", "other than WebSocket"),
        ("Connection: Upgrade\r\n", "", "other than WebSocket"),
        ("\r\n\r\n", "\r\nSec-WebSocket-Extensions: permessage-deflate\r\n\r\n", "not offered"),
        ("101 Switching Protocols", "200 OK", "not a node's address"),
        ("101 Switching Protocols", "301 Moved", "redirect"),
        (UPGRADED, "SSH-2.0-OpenSSH\r\n", "not HTTP"),
        (UPGRADED, "HTTP/1.1 101 ", "closed before"),
    ] {
        let (port, _) = server(&[&UPGRADED.replace(from, to)]).await;
        let error = dial_error(&transport(Options::default()), &format!("ws://127.0.0.1:{port}")).await;
        assert!(error.contains(named), "{error}");
    }
}

#[tokio::test]
async fn credentials_in_the_url_are_sent_as_basic() {
    let (port, request) = server(&[UPGRADED]).await;
    let url = format!("ws://Aladdin:open%20sesame@127.0.0.1:{port}").parse().unwrap();
    transport(Options::default()).dial(&url, HeaderMap::new()).await.unwrap();
    assert!(request.await.unwrap().contains("authorization: Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==\r\n"));
}

#[tokio::test]
async fn discovery_dials_the_named_subdomain_and_only_that_gets_the_token() {
    for scheme in ["http:", "https:", ""] {
        let (node_port, upgrade) = server(&[UPGRADED]).await;
        let location = format!("{scheme}//Node1.mesh.localhost:{node_port}/ignored?x");
        let (port, get) = server(&[&redirect(&location)]).await;
        let url = format!("http://mesh.localhost:{port}/find");
        let endpoint = dial_with_token(Options::default(), &url).await.endpoint;
        assert_eq!(endpoint.url().as_str(), format!("ws://node1.mesh.localhost:{node_port}/mesh"));
        let get = get.await.unwrap();
        assert!(get.starts_with("GET /find ") && !get.contains("authorization"), "{get}");
        assert!(upgrade.await.unwrap().contains("Bearer token"));
    }
}

#[tokio::test]
async fn discovery_refuses_any_other_host() {
    // Were the rule broken, each of these would still lead only to this test's own port.
    let (own_port, _never_asked) = server(&[UPGRADED]).await;
    for host in ["localhost", "notmesh.localhost", "mesh.localhost.other.localhost", "127.0.0.1"] {
        let (port, _) = server(&[&redirect(&format!("//mesh.localhost@{host}:{own_port}"))]).await;
        let url = format!("http://mesh.localhost:{port}");
        assert!(dial_error(&transport(Options::default()), &url).await.contains("not a subdomain"));
    }
    let (port, _) = server(&[TUNNELLED]).await;
    let error = dial_error(&transport(Options::default()), &format!("http://127.0.0.1:{port}")).await;
    assert!(error.contains("write ws://"), "{error}");
}

#[tokio::test]
async fn a_proxy_gets_its_credentials_and_cleartext_gets_no_secret_header() {
    let (port, requests) = server(&[TUNNELLED, UPGRADED]).await;
    let proxy = Some(format!("http://Aladdin:open%20sesame@127.0.0.1:{port}").as_str().into());
    let transport = transport(Options { proxy, ..with_header("X-Key", "k") });
    transport.dial(&"ws://node.invalid".parse().unwrap(), HeaderMap::new()).await.unwrap();
    let requests = requests.await.unwrap();
    let (connect, upgrade) = requests.split_once("\r\n\r\n").unwrap();
    assert!(connect.starts_with("CONNECT node.invalid:80 HTTP/1.1\r\n"));
    assert!(connect.contains("proxy-authorization: Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ=="));
    assert!(upgrade.starts_with("GET /mesh ") && !upgrade.contains("Basic"));
    assert!(!requests.contains("x-key"));
    assert!(dial_error(&transport, "ws://a:b@node.invalid").await.contains("unencrypted"));
}

#[tokio::test]
async fn a_proxys_refusal_names_it_without_its_password() {
    let (port, _) = server(&["HTTP/1.1 407 Who\r\n\r\n"]).await;
    let proxy = Some(format!("http://me:hunter2@127.0.0.1:{port}").as_str().into());
    let error = dial_error(&transport(Options { proxy, ..Options::default() }), "wss://node.invalid").await;
    assert!(error.contains(&format!("proxy 127.0.0.1:{port}: it answered 407")), "{error}");
    assert!(!error.contains("hunter2"));
}

#[test]
fn senseless_options_are_explained_and_not_shown() {
    let with_proxy = |url: &str| Options { proxy: Some(url.into()), ..Options::default() };
    for (options, named) in [
        (with_header("HOST", "hunter2"), "belongs to the upgrade"),
        (with_header("Sec-WebSocket-Protocol", "hunter2"), "belongs to the upgrade"),
        (with_header("a b", "hunter2"), "not the name"),
        (with_header("X-Key", "hunter2\r\nX: y"), "control character"),
        (with_proxy("socks5://me:hunter2@localhost"), "write it like"),
        (with_proxy("hunter2"), "write it like"),
    ] {
        let error = format!("{:#}", WebSocket::new(options).err().unwrap());
        assert!(error.contains(named) && !error.contains("hunter2"), "{error}");
    }
}
