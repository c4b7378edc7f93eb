//! `wss://`, with an authority made for each test.

use crate::{listen, read_head, transport};
use http::HeaderMap;
use meshdog_core::config::UserPath;
use meshdog_core::testkit::check_transport;
use meshdog_core::{Listener, Result, Transport};
use meshdog_transport_websocket::Options;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use std::path::Path;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

/// Writes a new authority and a certificate for `host` into `folder`, as Notepad would save them.
fn issue(folder: &Path, host: &str) -> Options {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, format!("CA {}", fastrand::u64(..)));
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let cert = CertificateParams::new([host.into()]).unwrap().signed_by(&key, &authority).unwrap();
    let save = |name, pem: String| {
        let pem = pem.replace('\r', "").replace('\n', "\r\n");
        std::fs::write(folder.join(name), format!("\u{feff}{pem}")).unwrap();
        Some(UserPath(folder.join(name)))
    };
    Options {
        ca_file: save("ca.pem", authority.pem()),
        cert_file: save("cert.pem", cert.pem()),
        key_file: save("key.pem", key.serialize_pem()),
        ..Options::default()
    }
}

async fn dial_at(url: &str, options: &Options, listener: &mut dyn Listener) -> Result<()> {
    let client = transport(options.clone());
    let endpoint = url.parse()?;
    let accept = async {
        let mut incoming = listener.accept().await?;
        incoming.offer().await?;
        incoming.accept(HeaderMap::new()).await
    };
    tokio::join!(client.dial(&endpoint, HeaderMap::new()), accept).0.map(drop)
}

async fn dial(options: &Options, listener: &mut dyn Listener) -> Result<()> {
    dial_at(&listener.endpoint().to_string(), options, listener).await
}

#[tokio::test]
async fn keeps_the_transport_contract() {
    let folder = tempfile::tempdir().unwrap();
    let transport = transport(issue(folder.path(), "localhost"));
    let endpoint = "wss://localhost:0".parse().unwrap();
    assert!(transport.is_encrypted(&endpoint));
    check_transport(&transport, &endpoint).await;
}

#[tokio::test]
async fn a_stranger_and_a_wrong_name_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let other = tempfile::tempdir().unwrap();
    let options = issue(folder.path(), "other.localhost");
    let mut listener = listen(&transport(options.clone()), "wss://localhost:0").await;
    for (options, advice) in [(options, "dial the name"), (issue(other.path(), "localhost"), "ca_file")] {
        let error = dial(&options, &mut *listener).await.unwrap_err().to_string();
        assert!(error.contains("invalid peer certificate") && error.contains(advice), "{error}");
    }
}

#[tokio::test]
async fn the_wrong_scheme_is_explained() {
    let folder = tempfile::tempdir().unwrap();
    let options = issue(folder.path(), "localhost");
    for (listens, dials, advice) in [("ws:", "wss:", "write ws://"), ("wss:", "ws:", "wss://")] {
        let mut listener = listen(&transport(options.clone()), &format!("{listens}//localhost:0")).await;
        let url = listener.endpoint().to_string().replace(listens, dials);
        let error = dial_at(&url, &options, &mut *listener).await.unwrap_err().to_string();
        assert!(error.contains(advice), "{error}");
    }
}

#[tokio::test]
async fn tls_runs_through_a_proxys_tunnel() {
    let folder = tempfile::tempdir().unwrap();
    let mut options = issue(folder.path(), "node.invalid");
    let mut listener = listen(&transport(options.clone()), "wss://127.0.0.1:0").await;
    let port = listener.endpoint().url().port().unwrap();
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    options.proxy = Some(format!("http://{}", proxy.local_addr().unwrap()).as_str().into());
    tokio::spawn(async move {
        let mut client = proxy.accept().await?.0;
        assert!(read_head(&mut client).await.starts_with("CONNECT node.invalid:443 "));
        client.write_all(b"HTTP/1.0 200 Connection established\r\n\r\n").await?;
        copy_bidirectional(&mut client, &mut TcpStream::connect(("127.0.0.1", port)).await?).await
    });
    dial_at("wss://node.invalid", &options, &mut *listener).await.unwrap();
}

#[tokio::test]
async fn a_renewed_certificate_is_picked_up_and_a_broken_one_is_not() {
    let folder = tempfile::tempdir().unwrap();
    let mut listener = listen(&transport(issue(folder.path(), "localhost")), "wss://localhost:0").await;
    let renewed = issue(folder.path(), "localhost");
    let until_renewed = async { while dial(&renewed, &mut *listener).await.is_err() {} };
    tokio::time::timeout(Duration::from_secs(30), until_renewed).await.unwrap();

    std::fs::write(folder.path().join("cert.pem"), "half written").unwrap();
    tokio::time::pause();
    tokio::time::advance(Duration::from_mins(1)).await;
    tokio::time::resume();
    dial(&renewed, &mut *listener).await.unwrap();
}

#[tokio::test]
async fn a_bad_file_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let other = tempfile::tempdir().unwrap();
    let good = issue(folder.path(), "localhost");
    let missing = Some(UserPath(folder.path().join("missing.pem")));
    for (options, named) in [
        (Options { cert_file: missing.clone(), ..good.clone() }, "missing.pem"),
        (Options { cert_file: good.key_file.clone(), ..good.clone() }, "key.pem holds no PEM cert"),
        (Options { key_file: good.ca_file.clone(), ..good.clone() }, "ca.pem holds no unencrypted"),
        (Options { key_file: issue(other.path(), "localhost").key_file, ..good.clone() }, "cannot use the key"),
    ] {
        let error = transport(options).listen(&"wss://localhost:0".parse().unwrap()).await.err();
        assert!(error.unwrap().to_string().contains(named), "{named}");
    }
    let mut listener = listen(&transport(good.clone()), "wss://localhost:0").await;
    let error = dial(&Options { ca_file: missing, ..good }, &mut *listener).await.unwrap_err();
    assert!(error.to_string().contains("missing.pem"));
}

#[tokio::test]
async fn an_abandoned_handshake_ends_its_connection() {
    let folder = tempfile::tempdir().unwrap();
    let client = transport(issue(folder.path(), "localhost"));
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("wss://{}", silent.local_addr().unwrap()).parse().unwrap();
    let greeted = async {
        let mut stream = silent.accept().await.unwrap().0;
        stream.read_u8().await.unwrap();
        stream
    };
    let mut stream = tokio::select! {
        stream = greeted => stream,
        _ = client.dial(&endpoint, HeaderMap::new()) => panic!("nothing has answered"),
    };
    let mut rest = Vec::new();
    let ended = tokio::time::timeout(Duration::from_secs(30), stream.read_to_end(&mut rest));
    assert!(ended.await.is_ok());
}
