//! Recording a session, replaying either side of it, and comparing formats on it.

use crate::support::*;
use meshdog::monitor::recording::{self, Entry, Event};
use serde_json::{Value, json};
use std::os::unix::fs::PermissionsExt;

const FILE: &str = "session.jsonl";

fn read(home: &Home, file: &str) -> Vec<Entry> {
    recording::read(&home.path(file)).unwrap()
}

/// The answers and progress in a recording, in a fixed order.
fn replies(entries: &[Entry]) -> Vec<String> {
    let messages = entries.iter().filter(|entry| entry.event == Event::Received).filter_map(Entry::message);
    let mut replies = Vec::from_iter(messages.filter(|message| message.id().is_some()).map(|mut message| {
        message.remove("engine");
        message.into_json()
    }));
    replies.sort();
    replies
}

/// A home with a recording of `count` resolves and one refusal.
async fn recorded(count: usize) -> Home {
    let (node, _) = instant_node().await;
    let home = Home::new("");
    let mut input = request("refused", "ftp://video.example/");
    input.extend((0..count).map(|page| request(&page.to_string(), &format!("https://video.example/{page}"))));
    let ran = finish(&mut home.command(&["probe", &node.endpoints[0].to_string(), "--record", FILE]), &input).await;
    assert!(ran.succeeded && ran.stderr.contains("secrets"), "{}", ran.stderr);
    home
}

#[tokio::test]
async fn a_recording_is_private_and_whole_and_replaces_no_file() {
    let home = recorded(300).await;
    assert_eq!(home.path(FILE).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let again = home.run(&["probe", "--record", FILE]).await;
    assert!(!again.succeeded && again.stderr.contains("already exists"), "{again:?}");

    let entries = read(&home, FILE);
    assert_eq!(entries.len(), 2 + 2 + 3 * 300);
    for entry in entries {
        let payload = hex::decode(entry.payload.as_ref().unwrap()).unwrap();
        let message = entry.message().unwrap();
        match entry.kind.unwrap() {
            meshdog::FrameKind::Text => assert_eq!(meshdog::Message::parse(payload).unwrap(), message),
            _ => assert_eq!(rmp_serde::from_slice::<Value>(&payload).unwrap()[0], *message.action()),
        }
    }
}

#[tokio::test]
async fn tap_records_what_it_does_not_show() {
    let (node, _) = instant_node().await;
    let home = Home::dialling(&node.endpoints[0], "");
    let _watchdog = home.watchdog().await;
    let mut tap = Process::start(&mut home.command(&["tap", "--record", FILE]));
    tap.rest_of_line("Tapping").await;
    let line = json!({"action": "resolve", "id": "a", "url": "https://video.example/sesame", "x": "x".repeat(100_000)});
    answer(call(&home.pipe(), &format!("{line}\n")).await).await;
    tap.rest_of_line("cdn.example").await;
    assert!(!tap.console().contains("sesame") && tap.console().contains("too large to show"), "{}", tap.console());
    let asked = read(&home, FILE).remove(0);
    assert_eq!(asked.message().unwrap().str("url").unwrap(), "https://video.example/sesame");
    assert_eq!(asked.payload.unwrap().len(), 2 * asked.plain_bytes.unwrap());
}

#[tokio::test]
async fn both_sides_replay_to_the_same_session() {
    let home = recorded(5).await;
    home.write("config.toml", format!("node.engines = 'replay'\nplugins.replay.file = '{FILE}'"));
    let ran = home.run(&["probe", "--replay", FILE, "--record", "again.jsonl"]).await;
    assert!(ran.succeeded, "{ran:?}");
    assert_eq!(replies(&read(&home, FILE)).len(), 11);
    assert_eq!(replies(&read(&home, "again.jsonl")), replies(&read(&home, FILE)));
    assert!(home.run(&["resolve", "https://video.example/new"]).await.stderr.contains("recording has no answer"));
}

#[tokio::test(start_paused = true)]
async fn replay_keeps_links_heights_order_and_pace_apart() {
    let url = "https://video.example/a";
    let sent = |height: u32| json!({"action": "resolve", "id": "1", "url": url, "maxHeight": height});
    let found = |name: &str| json!({"action": "resolved", "id": "1", "url": format!("https://cdn.example/{name}")});
    let frames = [
        (0, 1, "sent", sent(720)),
        (0, 2, "sent", sent(360)),
        (1, 2, "received", found("low")),
        (2, 1, "received", json!({"action": "fallback_native", "id": "1", "reason": "warp_down"})),
        (3, 1, "sent", sent(720)),
        (8, 1, "received", found("high")),
    ];
    let lines = frames.map(|(second, link, event, message)| {
        json!({"time": format!("2030-01-01T00:00:0{second}Z"), "link": link, "event": event, "message": message})
    });
    let home = Home::new("");
    home.write(FILE, lines.iter().fold(r#"{"meshdog_recording":1}"#.to_owned(), |all, line| format!("{all}\n{line}")));
    let node = format!("node.engines = 'replay'\nplugins.replay = {{ file = {:?}, paced = true }}", home.path(FILE));
    let pair = meshdog::testkit::Pair::start("", &node, |_| {}).await.unwrap();
    for (height, expected, seconds) in [(720, "warp_down", 2), (360, "/low", 1), (720, "/high", 5), (720, "/high", 5)] {
        let started = tokio::time::Instant::now();
        let answer = pair.ask(meshdog::Message::parse(sent(height).to_string()).unwrap()).await.unwrap();
        assert!(answer.as_json().contains(expected), "{expected}: {answer:?}");
        assert_eq!(started.elapsed().as_secs(), seconds, "{expected}");
    }
}

#[tokio::test]
async fn compare_agrees_with_the_wire_for_the_recorded_format() {
    let home = recorded(20).await;
    let shown: Value = serde_json::from_str(&home.run(&["compare", FILE, "--json"]).await.stdout).unwrap();
    let row = |name: &str| shown["formats"].as_array().unwrap().iter().find(|row| row["format"] == name).unwrap();
    let figure = |name, column: &str| row(name)[column].as_f64().unwrap();
    let mut binary = read(&home, FILE);
    binary.retain(|entry| entry.kind == Some(meshdog::FrameKind::Binary));
    assert_eq!(shown["messages"], binary.len());
    let plain = binary.iter().filter_map(|entry| entry.plain_bytes).sum::<usize>() as f64;
    let wire = binary.iter().filter_map(|entry| entry.wire_bytes).sum::<usize>() as f64;
    // An added slot that is always null leaves no trace in a message, and takes one byte.
    assert!((plain - binary.len() as f64..=plain).contains(&figure("msgpack", "bytes")), "{plain}: {shown}");
    assert!((0.85..1.15).contains(&(figure("msgpack", "deflated_bytes") / wire)), "{wire}: {shown}");
    assert!(figure("json", "bytes") > figure("cbor", "bytes") && figure("cbor", "decode_us") > 0.0);
}

#[tokio::test]
async fn a_file_that_cannot_be_replayed_is_explained() {
    let home = Home::new("");
    for (text, named) in [
        ("", "not a recording"),
        (r#"{"meshdog_recording":2}"#, "has version 2"),
        ("{\"meshdog_recording\":1}\n{\"event\":\"sesame\"}\n", "line 2"),
        (r#"{"meshdog_recording":1}"#, " no "),
    ] {
        home.write(FILE, text);
        for args in [&["compare", FILE][..], &["probe", "--replay", FILE]] {
            let ran = home.run(args).await;
            assert!(!ran.succeeded && ran.stderr.contains(named) && !ran.stderr.contains("sesame"), "{ran:?}");
        }
    }
}
