use crate::protocol::MAX_MESSAGE_BYTES;
use crate::{Endpoint, Frame, FrameKind, Link, Listener, Refused, Transport};
use futures_util::{SinkExt, StreamExt};
use http::header::{SEC_WEBSOCKET_EXTENSIONS, SEC_WEBSOCKET_PROTOCOL};
use http::{HeaderMap, HeaderValue, StatusCode};
use std::time::Duration;
use tokio::time::timeout;

/// Holds a transport to the contracts of [`Transport`] and [`Duplex`](crate::Duplex). It listens on `endpoint`.
pub async fn check_transport(transport: &dyn Transport, endpoint: &Endpoint) {
    let checks = async {
        let mut listener = transport.listen(endpoint).await.expect("it listens");
        check_refusal(transport, &mut *listener).await;
        for reversed in [false, true] {
            let mut pair = async || {
                let (dialled, accepted) = connect(transport, &mut *listener).await;
                if reversed { (accepted, dialled) } else { (dialled, accepted) }
            };
            check_frames_and_close(pair().await).await;
            check_back_pressure(pair().await).await;
            check_size_limit(pair().await).await;
            let (dropped, mut other) = pair().await;
            drop(dropped);
            assert!(!matches!(other.next().await, Some(Ok(_))), "a dropped link ends its peer's stream");
        }
        let endpoint = listener.endpoint();
        drop(listener);
        assert!(transport.dial(&endpoint, HeaderMap::new()).await.is_err(), "a dial fails once nothing listens");
    };
    timeout(Duration::from_secs(60), checks).await.expect("nothing hangs");
}

/// The dialled and the accepted end of a new link, on which compressed frames were agreed.
pub async fn connect(transport: &dyn Transport, listener: &mut dyn Listener) -> (Link, Link) {
    let agreed = [(SEC_WEBSOCKET_PROTOCOL, "whyknot-v3"), (SEC_WEBSOCKET_EXTENSIONS, "permessage-deflate")];
    let headers = HeaderMap::from_iter(agreed.map(|(name, value)| (name, HeaderValue::from_static(value))));
    let carried = |seen: &HeaderMap| headers.iter().all(|(name, value)| seen.get(name) == Some(value));
    let endpoint = listener.endpoint();
    let accept = async {
        let mut incoming = listener.accept().await.expect("it accepts");
        assert!(carried(&incoming.offer().await.expect("the offer is read")), "the offer's headers arrive");
        incoming.accept(headers.clone()).await.expect("the upgrade completes")
    };
    let (dialled, accepted) = tokio::join!(transport.dial(&endpoint, headers.clone()), accept);
    let dialled = dialled.expect("it dials");
    assert!(carried(&dialled.headers), "the answer's headers arrive");
    (dialled.link, accepted)
}

async fn check_refusal(transport: &dyn Transport, listener: &mut dyn Listener) {
    let refused = Refused { status: StatusCode::FORBIDDEN, reason: "not today".into() };
    let endpoint = listener.endpoint();
    let refuse = async {
        let mut incoming = listener.accept().await.expect("it accepts");
        incoming.offer().await.expect("the offer is read");
        incoming.refuse(refused.clone()).await.expect("the refusal is sent");
    };
    let (dialled, ()) = tokio::join!(transport.dial(&endpoint, HeaderMap::new()), refuse);
    let error = dialled.err().expect("a refused dial fails");
    assert_eq!(error.downcast_ref(), Some(&refused), "the error holds the refusal");
}

async fn check_frames_and_close((mut sender, mut receiver): (Link, Link)) {
    let frames = [
        Frame::new(FrameKind::Text, r#"{"action":"é"}"#),
        Frame::new(FrameKind::Text, ""),
        Frame::new(FrameKind::Binary, ""),
        Frame { compressed: true, ..Frame::new(FrameKind::Text, vec![0xff, 0, 0xfe]) },
        Frame { compressed: true, ..Frame::new(FrameKind::Binary, vec![7; 70_000]) },
        Frame::new(FrameKind::Binary, vec![0xc1; MAX_MESSAGE_BYTES]),
    ];
    let send = async {
        for frame in &frames {
            sender.feed(frame.clone()).await.expect("a frame is taken");
        }
        sender.close().await.expect("the link closes");
    };
    let receive = async {
        for frame in &frames {
            assert!(
                receiver.next().await.and_then(Result::ok).as_ref() == Some(frame),
                "frames arrive whole, in order"
            );
        }
        assert!(receiver.next().await.is_none(), "a close ends the peer's stream without an error");
    };
    tokio::join!(send, receive);
}

async fn check_back_pressure((mut sender, mut receiver): (Link, Link)) {
    let frame = Frame::new(FrameKind::Binary, vec![1; 1 << 16]);
    let mut taken = 0;
    while let Ok(fed) = timeout(Duration::from_millis(100), sender.feed(frame.clone())).await {
        fed.expect("a frame is taken");
        taken += 1;
        assert!(taken < 1024, "the sink stops taking frames when the peer does not read");
    }
    let receive = receiver.by_ref().take(taken).filter(|received| std::future::ready(received.is_ok())).count();
    let (flushed, received) = tokio::join!(sender.flush(), receive);
    assert!(flushed.is_ok() && received == taken, "nothing is lost once the peer reads again");
}

async fn check_size_limit((mut sender, mut receiver): (Link, Link)) {
    let send = async move { sender.send(Frame::new(FrameKind::Binary, vec![0; MAX_MESSAGE_BYTES + 1])).await.ok() };
    let receive = async move { matches!(receiver.next().await, Some(Ok(_))) };
    assert!(!tokio::join!(send, receive).1, "a frame over the limit is not delivered");
}
