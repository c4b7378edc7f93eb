//! Each stated limit, under a cap on memory; and a machine that misbehaves.

use crate::support::*;
use futures_util::future::join_all;
use futures_util::{SinkExt, StreamExt};
use meshdog::http::HeaderMap;
use meshdog::{Frame, FrameKind, Link, Listener, Transport};
use meshdog_transport_websocket::WebSocket;
use rustix::process::Signal;
use serde_json::{Value, json};
use std::io::Write;
use std::process::Stdio;

/// 256 MiB of heap. An allocation past it aborts the process.
const MEMORY_CAP: &str = "ulimit -d 262144";

async fn capped(home: &Home, prelude: &str) -> Process {
    allow_many_descriptors();
    Process::connected(&mut home.command_after(&format!("{MEMORY_CAP}; {prelude}"), &[])).await
}

async fn why_refused(stream: tokio::net::UnixStream) -> String {
    let refusal = answer(stream).await;
    assert_eq!(refusal["reason"], "internal_error");
    refusal["public_message"].as_str().unwrap().into()
}

#[tokio::test]
async fn a_line_past_a_limit_is_refused_with_the_cause() {
    let (node, _) = instant_node().await;
    let home = Home::dialling(&node.endpoints[0], "");
    let _watchdog = capped(&home, ":").await;
    let with = |fields: String| request("a", "https://video.example/").replace('}', &format!(",{fields}}}"));
    for (line, cause) in [
        ("x".repeat(5 << 20), "over 4 MiB"),
        (with(format!(r#""x":{}{}"#, "[".repeat(1 << 20), "]".repeat(1 << 20))), "nested more than 64"),
        (with(r#""x":0,"#.repeat(500_000) + r#""y":0"#), "more than 512 fields"),
    ] {
        let why = why_refused(call(&home.pipe(), &line).await).await;
        assert!(why.contains(cause), "{why}");
    }
    let nearly = with(format!(r#""x":"{}""#, "x".repeat((4 << 20) - 1000)));
    assert_eq!(answer(call(&home.pipe(), &nearly).await).await["action"], "resolved");
}

#[tokio::test]
async fn slow_callers_with_long_lines_share_a_bounded_memory() {
    let (node, _) = instant_node().await;
    let home = Home::dialling(&node.endpoints[0], "");
    let _watchdog = capped(&home, ":").await;
    let unfinished = "x".repeat(3 << 20);
    let mut slow = Vec::new();
    for _ in 0..200 {
        slow.push(call(&home.pipe(), &unfinished).await);
    }
    assert!(why_refused(slow.pop().unwrap()).await.contains("other long lines"));
    home.assert_resolves().await;
}

#[tokio::test]
async fn idle_callers_give_way_even_when_descriptors_run_out() {
    for (prelude, callers) in [(":", 3000), ("ulimit -n 64", 300)] {
        let (node, _) = instant_node().await;
        let home = Home::dialling(&node.endpoints[0], "");
        let _watchdog = capped(&home, prelude).await;
        let mut idle = Vec::new();
        for _ in 0..callers {
            idle.push(call(&home.pipe(), "{").await);
        }
        home.assert_resolves().await;
        assert!(why_refused(idle.swap_remove(0)).await.contains("not finished"));
    }
}

/// A node that the test plays over a real WebSocket, and that agrees to compression.
struct Rogue(Box<dyn Listener>);

impl Rogue {
    async fn listen() -> Self {
        let lax = WebSocket::new(Default::default()).unwrap().with_max_message_bytes(8 << 20);
        Self(lax.listen(&"ws://127.0.0.1:0/mesh".parse().unwrap()).await.unwrap())
    }

    async fn greet(&mut self) -> Link {
        let mut incoming = soon(self.0.accept()).await.unwrap();
        incoming.offer().await.unwrap();
        let mut headers = HeaderMap::new();
        headers.insert("sec-websocket-protocol", "whyknot-v3".parse().unwrap());
        headers.insert("sec-websocket-extensions", "permessage-deflate; client_max_window_bits=8".parse().unwrap());
        let mut link = incoming.accept(headers).await.unwrap();
        link.next().await.unwrap().unwrap();
        link.send(text(json!({"action": "welcome", "protocol_version": 3, "negotiated_format": "msgpack"})))
            .await
            .unwrap();
        link
    }
}

fn text(message: Value) -> Frame {
    Frame::new(FrameKind::Text, message.to_string())
}

/// Answers every request on `link`. With a window of 8 bits the watchdog sends them uncompressed.
async fn serve(mut link: Link) {
    while let Some(Ok(frame)) = link.next().await {
        let request: Value = serde_json::from_slice(&frame.payload).unwrap();
        let url = request["url"].as_str().map(playback);
        link.send(text(json!({"action": "resolved", "id": request["id"], "url": url}))).await.ok();
    }
}

#[tokio::test]
async fn an_oversized_or_highly_compressed_message_costs_only_its_link() {
    let mut deflater = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::best());
    deflater.write_all(&[0; 1 << 20]).and_then(|()| deflater.flush()).unwrap();
    let gibibyte = Frame { compressed: true, ..Frame::new(FrameKind::Binary, deflater.get_ref().repeat(1024)) };
    for frame in [gibibyte, Frame::new(FrameKind::Binary, vec![0; (4 << 20) + 1])] {
        let mut node = Rogue::listen().await;
        let home = Home::dialling(node.0.endpoint(), "");
        let (mut watchdog, mut link) = tokio::join!(capped(&home, ":"), node.greet());
        link.send(frame).await.ok();
        let why = watchdog.rest_of_line("lost the link").await;
        assert!(why.contains("4 MiB") || why.contains("4194304 bytes"), "{why}");
        tokio::spawn(serve(node.greet().await));
        home.assert_resolves().await;
    }
}

#[tokio::test]
async fn deep_nesting_and_lengths_that_lie_cost_only_their_frame() {
    let mut node = Rogue::listen().await;
    let home = Home::dialling(node.0.endpoint(), "");
    let (watchdog, mut link) = tokio::join!(capped(&home, ":"), node.greet());
    let nils = [&b"\xdd\x00\x3f\x00\x00"[..], &[0xc0; 0x3f_0000]].concat();
    for payload in [vec![0x91; 4 << 20], b"\xdd\xff\xff\xff\xff".into(), b"\x91\xdb\xff\xff\xff\xff".into(), nils] {
        link.send(Frame::new(FrameKind::Binary, payload)).await.unwrap();
    }
    link.send(Frame::new(FrameKind::Text, r#"{"a":"#.repeat(800_000))).await.unwrap();
    tokio::spawn(serve(link));
    home.assert_resolves().await;
    assert!(!watchdog.console().contains("lost the link"));
}

#[tokio::test]
async fn a_node_that_never_reads_is_left_and_its_callers_are_served_by_the_next_link() {
    let mut node = Rogue::listen().await;
    let home = Home::dialling(node.0.endpoint(), "");
    let (_watchdog, _deaf) = tokio::join!(capped(&home, ":"), node.greet());
    tokio::spawn(async move { serve(node.greet().await).await });
    let urls: Vec<_> = (0..1000).map(|video| format!("https://video.example/{video}/{}", "x".repeat(12_000))).collect();
    for (url, answer) in urls.iter().zip(join_all(urls.iter().map(|url| home.ask(url))).await) {
        assert!(answer["url"] == playback(url), "{}", answer["reason"]);
    }
}

#[tokio::test]
async fn a_full_or_unwritable_disk_is_reported_once_and_stops_nothing() {
    let (node, _) = instant_node().await;
    for (prelude, config) in [("trap '' XFSZ; ulimit -f 0", ""), (":", "state_dir = '/proc/meshdog'")] {
        let home = Home::dialling(&node.endpoints[0], config);
        let mut watchdog = capped(&home, prelude).await;
        home.assert_resolves().await;
        watchdog.rest_of_line("meshdog_resolves.json").await;
        home.assert_resolves().await;
        assert!(watchdog.stop().await.success());
        for file in ["meshdog_resolves.json", "v3_welcome_cache.json", "client_id.txt", "cannot write the log"] {
            assert_eq!(watchdog.console().matches(file).count(), 1, "{}", watchdog.console());
        }
    }
}

#[tokio::test]
async fn a_blocked_console_delays_nothing() {
    let (node, _) = instant_node().await;
    let home = Home::dialling(&node.endpoints[0], "");
    let (_never_read, console) = std::io::pipe().unwrap();
    let mut watchdog = Process::start(home.command(&[]).stdout(Stdio::null()).stderr(console));
    let long_line = request("a", "https://video.example/").replace("avpro", &"x".repeat(1900));
    for _ in 0..1500 {
        answer(call(&home.pipe(), &long_line).await).await;
    }
    home.assert_resolves().await;
    assert!(watchdog.stop().await.success());
    assert!(home.log().contains("stream from the site"), "the file is still written");
}

/// A sleeping machine runs nothing, and wakes to find that its peers have given up on it.
#[tokio::test]
async fn a_watchdog_that_wakes_to_a_dead_link_goes_on() {
    let mut node = Rogue::listen().await;
    let home = Home::dialling(node.0.endpoint(), "");
    let (watchdog, _half_open) = tokio::join!(capped(&home, ":"), node.greet());
    watchdog.signal(Signal::STOP);
    let waiting = call(&home.pipe(), &request("a", "https://video.example/")).await;
    watchdog.signal(Signal::CONT);
    tokio::spawn(serve(node.greet().await));
    assert_eq!(answer(waiting).await["action"], "resolved");
}

#[tokio::test]
#[ignore = "needs faketime"]
async fn a_clock_that_jumps_costs_only_cache_entries() {
    let (node, _) = instant_node().await;
    let home = Home::dialling(&node.endpoints[0], "");
    let library = finish(home.program("faketime").args(["-m", "now", "printenv", "LD_PRELOAD"]), "").await.stdout;
    home.write("clock", "+0");
    let mut command = home.command(&[]);
    command.env("LD_PRELOAD", library.trim()).env("FAKETIME_TIMESTAMP_FILE", home.path("clock"));
    let mut watchdog =
        Process::connected(command.env("FAKETIME_NO_CACHE", "1").env("FAKETIME_DONT_FAKE_MONOTONIC", "1")).await;
    for offset in ["+0", "+400d", "-400d", "-30y", "+0"] {
        home.write("next", offset);
        std::fs::rename(home.path("next"), home.path("clock")).unwrap();
        for _ in 0..2 {
            assert_eq!(home.ask("https://video.example/").await["url"], "https://cdn.example/");
        }
    }
    watchdog.stop().await;
    let console = watchdog.console();
    assert_eq!((console.matches(" ms\n").count(), console.matches("(cached)").count()), (5, 5), "{console}");
}
