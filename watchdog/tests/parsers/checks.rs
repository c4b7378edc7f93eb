//! What must hold for each parser, whatever its input. The fuzz targets and the seeded tests both run these.

use futures_util::{FutureExt, SinkExt, StreamExt};
use meshdog_core::http::{HeaderMap, HeaderValue, header::SEC_WEBSOCKET_EXTENSIONS};
use meshdog_core::layers::CompressionLayer;
use meshdog_core::protocol::MAX_MESSAGE_BYTES;
use meshdog_core::tower::Layer;
use meshdog_core::*;
use meshdog_transport_embedded::{Embedded, pair};
use meshdog_transport_websocket::Framing;
use std::sync::{Arc, Mutex};

pub struct Parser {
    pub name: &'static str,
    pub check: fn(&[u8]),
    /// Valid inputs, to start from.
    pub samples: &'static [&'static [u8]],
}

const REQUEST: &[u8] = br#"{"action":"resolve","id":"a","url":"https://u@[::1]:8/a?ip=1","wrapper_deadline_ms":1e3,"\u00e9":[{"a": null}]}"#;

pub const PARSERS: [Parser; 8] = [
    Parser { name: "frames", check: frames, samples: &[b"\x03\x41\x01a\x89\x00\x80\x7e\x00\x7eb", b"\x02\xc2\x81\0\0\0\0a\x88\x80\0\0\0\0"] },
    Parser {
        name: "deflate",
        check: deflate,
        samples: &[b"x, permessage-deflate; server_max_window_bits=\"9\"; client_no_context_takeover\n\xf2\x48\xcd\xc9\xc9\x07\x00", b"permessage-deflate\n\xf3\x48\xcd\xc9\xc9\x07\x00\x00"],
    },
    Parser { name: "json", check: json, samples: &[REQUEST, br#"["resolve_log","a",{"b":[1.5,-1]}]"#, br#"[{"Text":"resolved"},{"Json":"[1, 2]"},"Null"]"#] },
    Parser { name: "msgpack", check: msgpack, samples: &[b"\x95\xa8resolved\xa1a\x81\x01\x92\xc0\xcb\0\0\0\0\0\0\0\0\xd4\x01\x01\xc4\x01a"] },
    Parser { name: "cbor", check: cbor, samples: &[b"\x9f\x68resolved\x7f\x61a\xff\xa1\x01\x82\xf6\xf9\x3c\x00\xc2\x41\x01\xff"] },
    Parser { name: "pipe_line", check: pipe_line, samples: &[REQUEST, br#"{"action":"wrapper_og_failed","url":"http://0x7f.1\\@a/"}"#] },
    Parser { name: "command_line", check: command_line, samples: &[b"--exp-allow\0a\0-f\0(mp4/best)[height<=?720][protocol^=http]\0-g\0--\0https://a/"] },
    Parser {
        name: "game_log",
        check: game_log,
        samples: &[b"2026.09.29 13:23:56 Debug      -  [AVProVideo] Opening https://a/ (offset 0) with API MediaFoundation\nSwitched to 16x9\nfwidth=1 fheight=2"],
    },
];

/// The first byte picks the role, and whether compression was agreed.
fn frames(input: &[u8]) {
    let Some((&flags, wire)) = input.split_first() else { return };
    let framing = Framing { is_client: flags & 1 != 0, deflate: flags & 2 != 0, max_message_bytes: 1024 };
    let socket = tokio::io::join(std::io::Cursor::new(wire.to_vec()), tokio::io::sink());
    let mut link = meshdog_transport_websocket::link(socket, &[], framing);
    while let Some(Ok(frame)) = link.next().now_or_never().expect("it never waits for input that has ended") {
        assert!(frame.payload.len() <= 1024 && (framing.deflate || !frame.compressed));
        assert!(frame.compressed || frame.kind == FrameKind::Binary || str::from_utf8(&frame.payload).is_ok());
    }
}

/// An extension header, a line feed, and a compressed payload; in both roles.
fn deflate(input: &[u8]) {
    let mut parts = input.splitn(2, |&byte| byte == b'\n');
    let Ok(header) = HeaderValue::from_bytes(parts.next().unwrap_or_default()) else { return };
    let headers = HeaderMap::from_iter([(SEC_WEBSOCKET_EXTENSIONS, header)]);
    let payload = parts.next().unwrap_or_default();
    let (transport, endpoint): (_, Endpoint) = (Arc::new(Embedded::default()), "embedded:".parse().unwrap());
    let mut listener = transport.listen(&endpoint).now_or_never().unwrap().unwrap();
    transport.dial(&endpoint, HeaderMap::new()).now_or_never();
    let incoming = listener.accept().now_or_never().unwrap().unwrap();

    for upgrade in [
        Upgrade::accept(incoming, endpoint.clone(), headers.clone()),
        Upgrade::dial(transport, endpoint, HeaderMap::new()),
    ] {
        let ((near, mut far), headers) = (pair(), headers.clone());
        let connection = Mutex::new(Some(Connection { endpoint: upgrade.endpoint.clone(), headers, link: near }));
        let inner = Upgrader::from_fn(move |_| std::future::ready(Ok(lock(&connection).take().unwrap())));
        let upgraded = CompressionLayer::new(Default::default()).unwrap().layer(inner).handle(upgrade);
        let Ok(Connection { mut link, .. }) = upgraded.now_or_never().unwrap() else { continue };
        for _ in 0..2 {
            far.send(Frame { compressed: true, ..Frame::new(FrameKind::Binary, payload.to_vec()) }).now_or_never();
            let Some(Ok(frame)) = link.next().now_or_never().unwrap() else { break };
            assert!(frame.payload.len() <= MAX_MESSAGE_BYTES);
            link.send(Frame::new(FrameKind::Binary, payload.to_vec())).now_or_never().unwrap().unwrap();
        }
    }
}

/// Whatever was read is one line of JSON that another parser reads, and that reads back the same.
fn assert_sound(message: &Message) {
    assert!(!message.as_json().contains(['\n', '\r', '\t']));
    serde_json::from_str::<serde::de::IgnoredAny>(message.as_json()).unwrap();
    assert_eq!(&Message::parse(message.as_json()).unwrap(), message);
}

fn codec(codec: &dyn Codec, input: &[u8]) {
    let layouts = Layouts::default();
    let Ok(message) = codec.decode(input, &layouts) else { return };
    assert_sound(&message);
    if let Ok(payload) = codec.encode(&message, &layouts) {
        assert_eq!(codec.decode(&payload, &layouts).unwrap().action(), message.action());
    }
}

/// Also as an array, plain and tagged, which is how the output of a wasm or an outside codec is read.
fn json(input: &[u8]) {
    codec(&meshdog_codec_json::Json, input);
    let rows = [serde_json::from_slice::<Row>(input), serde_json::from_slice(input).map(|TaggedRow(row)| row)];
    rows.iter().flatten().flat_map(|row| Layouts::default().message(row)).for_each(|message| assert_sound(&message));
}

fn msgpack(input: &[u8]) {
    codec(&meshdog_codec_msgpack::Msgpack, input);
}

fn cbor(input: &[u8]) {
    codec(&meshdog_codec_cbor::Cbor, input);
}

/// The line is answered under its own id, and the quick check of a URL agrees with a full parse.
fn pipe_line(input: &[u8]) {
    let echo = Resolver::from_fn(|request: Request| async move {
        let url = request.message().str("url").unwrap();
        let policy = meshdog::video::Policy::default();
        assert!(request.deadline.at() <= request.received + Request::LONGEST_WAIT && !request.key().is_empty());
        assert!(meshdog::hosts::host_of(&url).is_none_or(|host| url.contains(host)));
        assert!(meshdog::video::bound_address(&url).is_none() || url.contains("ip"));
        assert!(policy.check_playable(&url).is_err() || policy.allows_host(&url.parse().unwrap()));
        Ok(request.message().clone().with("id", "the node's").into())
    });
    let line = Message::parse(input);
    let id = line.as_ref().ok().and_then(|line| line.raw("id")).map(String::from);
    if let Some(answer) = testkit::dispatcher(echo, testkit::context("".as_ref())).answer(line).now_or_never().unwrap()
    {
        assert_sound(&answer);
        assert_eq!(answer.raw("id"), id.as_deref());
    }
}

/// Arguments with a NUL between them.
fn command_line(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let arguments: Vec<_> = text.split('\0').collect();
    if let Some(call) = meshdog_wrapper::Call::parse(&arguments) {
        assert!(text.contains(&call.url) && ["avpro", "unity"].contains(&call.player()));
        assert!(call.max_height().is_none() || call.selector.is_some());
    }
}

fn game_log(input: &[u8]) {
    use meshdog_vrchat::log::{Line, LoadTracker};
    let text = String::from_utf8_lossy(input);
    let mut loads = LoadTracker::default();
    let now = std::time::Instant::now();
    for report in text.lines().filter_map(Line::parse).filter_map(|line| loads.see(line, now.into())) {
        assert!(text.contains(&report.url));
    }
}
