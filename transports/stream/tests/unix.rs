//! The `unix://` transport, on real sockets.

#[cfg(not(unix))]
#[test]
fn says_that_the_scheme_needs_unix() {
    let mut registry = meshdog_core::Registry::new(Default::default());
    meshdog_transport_stream::register(&mut registry);
    let context = meshdog_core::testkit::context("unused".as_ref());
    let urls = ["unix:///node.sock".parse().unwrap()];
    let built = registry.transports("upstream.urls", &urls, &context);
    assert!(built.err().unwrap().to_string().contains("needs Unix"));
}

#[cfg(unix)]
mod unix {
    use meshdog_core::futures_util::StreamExt;
    use meshdog_core::testkit::{check_transport, connect};
    use meshdog_core::{Endpoint, Frame, FrameKind, Transport};
    use meshdog_transport_stream::unix;
    use std::os::unix::fs::PermissionsExt;
    use std::path::PathBuf;
    use tempfile::TempDir;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::UnixStream;

    fn place(name: &str) -> (TempDir, PathBuf, Endpoint) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        let endpoint = format!("unix://{}", path.display()).parse().unwrap();
        (folder, path, endpoint)
    }

    async fn listen_error(endpoint: &Endpoint) -> String {
        format!("{:#}", unix().listen(endpoint).await.err().unwrap())
    }

    fn framed(flags: u8, payload: &str) -> Vec<u8> {
        [&[flags][..], &(payload.len() as u32).to_be_bytes(), payload.as_bytes()].concat()
    }

    #[tokio::test]
    async fn keeps_the_transport_contract() {
        let (_folder, _, endpoint) = place("node.sock");
        check_transport(&unix(), &endpoint).await;
    }

    #[tokio::test]
    async fn the_socket_is_its_owners_alone_and_goes_with_the_listener() {
        let (_folder, path, endpoint) = place("new folder/nodé.sock");
        let listener = unix().listen(&endpoint).await.unwrap();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        drop(listener);
        assert!(!path.exists());
    }

    #[tokio::test]
    async fn a_stale_socket_is_replaced_and_a_live_one_is_not() {
        let (_folder, path, endpoint) = place("node.sock");
        drop(std::os::unix::net::UnixListener::bind(&path).unwrap());
        let mut listener = unix().listen(&endpoint).await.unwrap();
        assert!(listen_error(&endpoint).await.contains("another process is listening"));
        assert!(listener.accept().await.unwrap().offer().await.is_err(), "the second's probe");
        let _still_works = connect(&unix(), &mut *listener).await;
    }

    #[tokio::test]
    async fn another_kind_of_file_is_left_alone() {
        let (_folder, path, endpoint) = place("notes.txt");
        std::fs::write(&path, "keep").unwrap();
        assert!(listen_error(&endpoint).await.contains("not a socket"));
        assert_eq!(std::fs::read_to_string(path).unwrap(), "keep");
    }

    #[tokio::test]
    async fn a_url_without_an_absolute_path_is_explained() {
        for url in ["unix://node.sock", "unix://run/node.sock", "unix:node.sock", "unix:", "unix://"] {
            assert!(listen_error(&url.parse().unwrap()).await.contains("unix:///run/"), "{url}");
        }
    }

    #[tokio::test]
    async fn speaks_the_documented_bytes() {
        let (_folder, path, endpoint) = place("node.sock");
        let mut listener = unix().listen(&endpoint).await.unwrap();
        let mut client = UnixStream::connect(path).await.unwrap();
        let head = framed(0, r#"{"version":1,"headers":[["x-a","b"]]}"#);
        client.write_all(&[head.clone(), framed(3, "hi"), framed(4, "")].concat()).await.unwrap();

        let mut incoming = listener.accept().await.unwrap();
        let offer = incoming.offer().await.unwrap();
        let mut link = incoming.accept(offer).await.unwrap();
        let mut answer = vec![0; head.len()];
        client.read_exact(&mut answer).await.unwrap();
        assert_eq!(answer, head);
        let expected = Frame { compressed: true, ..Frame::new(FrameKind::Binary, "hi") };
        assert_eq!(link.next().await.unwrap().unwrap(), expected);
        assert!(link.next().await.unwrap().is_err(), "an unknown flag ends the link");
    }

    #[tokio::test]
    async fn a_peer_that_speaks_something_else_is_told_so() {
        let (_folder, path, endpoint) = place("node.sock");
        let mut listener = unix().listen(&endpoint).await.unwrap();
        for (sent, told) in [
            (b"GET /mesh HTTP/1.1\r\n\r\n".to_vec(), "does not speak"),
            (framed(0, r#"{"version":2}"#), "version 2"),
            (framed(0, "[]"), "not a head"),
            (vec![0, 0, 1, 0, 0], "over the limit"),
        ] {
            let mut client = UnixStream::connect(&path).await.unwrap();
            client.write_all(&sent).await.unwrap();
            assert!(listener.accept().await.unwrap().offer().await.is_err());
            let mut answer = Vec::new();
            client.read_to_end(&mut answer).await.unwrap();
            assert!(String::from_utf8_lossy(&answer).contains(told), "{told}");
        }
    }
}
