//! A running watchdog: its pipe, its state and its logs.

use crate::support::*;
use rustix::process::Signal;
use std::os::unix::fs::PermissionsExt;
use tokio::io::AsyncWriteExt;

const HANG: &str = "https://video.example/hang";

#[tokio::test]
async fn the_pipe_is_private_taken_once_and_recovered_after_a_kill() {
    let (node, _) = instant_node().await;
    let home = Home::dialling(&node.endpoints[0], "");
    let mut first = home.watchdog().await;
    assert_eq!(home.pipe().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let second = home.run(&["run"]).await;
    assert!(!second.succeeded && second.stderr.contains("already running"), "{second:?}");
    home.assert_resolves().await;

    first.child.kill().await.unwrap();
    assert!(home.pipe().exists());
    let _third = home.watchdog().await;
    home.assert_resolves().await;

    let misdirected = home.run(&["run", "--set", "pipe.path=config.toml"]).await;
    assert!(misdirected.stderr.contains("not a socket") && home.path("config.toml").is_file());
}

#[tokio::test]
async fn a_line_may_have_a_bom_come_in_pieces_or_end_with_the_stream() {
    let (node, _) = instant_node().await;
    let home = Home::dialling(&node.endpoints[0], "");
    let _watchdog = home.watchdog().await;
    let line = request("a", "https://video.example/");
    let (start, end) = line.trim_end().split_at(9);
    for ending in ["\r\n", ""] {
        let mut stream = call(&home.pipe(), &format!("\u{feff}{start}")).await;
        home.assert_resolves().await;
        stream.write_all(format!("{end}{ending}").as_bytes()).await.unwrap();
        stream.shutdown().await.ok();
        assert_eq!(answer(stream).await["url"], "https://cdn.example/");
    }
}

#[tokio::test]
async fn hanging_up_stops_the_work_and_closing_the_writing_side_does_not() {
    let (node, engine) = instant_node().await;
    let home = Home::dialling(&node.endpoints[0], "");
    let mut watchdog = home.watchdog().await;
    let mut half_closed = call(&home.pipe(), &request("waits", HANG)).await;
    half_closed.shutdown().await.unwrap();
    let leaving = call(&home.pipe(), &request("leaves", "https://video.example/also-hang")).await;
    engine.until_hanging(2).await;
    drop(leaving);
    engine.until_hanging(1).await;

    assert!(watchdog.stop().await.success());
    let last = answer(half_closed).await;
    assert_eq!([&last["id"], &last["reason"]], ["waits", "server_unreachable"]);
    assert!(!home.pipe().exists());
}

#[tokio::test]
async fn answers_welcome_and_identity_outlive_a_restart() {
    let (node, _) = instant_node().await;
    let home = Home::dialling(&node.endpoints[0], "");
    let mut watchdog = home.watchdog().await;
    home.assert_resolves().await;
    let first = home.ask("https://video.example/kept").await;
    watchdog.signal(Signal::INT);
    assert!(soon(watchdog.child.wait()).await.unwrap().success());
    let client_id = std::fs::read(home.state("client_id.txt")).unwrap();

    let mut watchdog = home.watchdog().await;
    assert!(home.run(&["status", "--json"]).await.stdout.contains(r#""welcome_cached":true"#));
    watchdog.stop().await;
    node.drain().await;
    let _watchdog = Process::start(&mut home.command(&[]));
    assert_eq!(home.ask("https://video.example/kept").await, first);
    assert_eq!(std::fs::read(home.state("client_id.txt")).unwrap(), client_id);
}

#[tokio::test]
async fn the_console_has_a_line_a_resolve_and_neither_log_has_a_path_or_a_control_character() {
    let (node, _) = instant_node().await;
    let home = Home::dialling(&node.endpoints[0], "");
    let mut watchdog = home.watchdog().await;
    for _ in 0..2 {
        home.ask("https://me:sesame@video.example/sesame?sesame").await;
    }
    answer(call(&home.pipe(), &request("a", "https://video.example/").replace("avpro", r"\u001b[2J\nforged")).await)
        .await;
    watchdog.stop().await;

    let console = watchdog.console();
    let log = home.log();
    let lines: Vec<_> = console.lines().filter(|line| line.contains("video.example")).collect();
    assert_eq!(lines.len(), 3, "{console}");
    assert!(lines[0].contains("avpro  stream from the site") && lines[0].ends_with(" ms"), "{console}");
    assert!(lines[1].ends_with(" ms (cached)"), "{console}");
    for file_only in ["[mesh][v3] negotiated subprotocol=whyknot-v3 v3=true", "looking at video.example"] {
        assert!(log.contains(file_only) && !console.contains(file_only), "{log}");
    }
    for text in [console, log] {
        assert!(!text.contains("sesame") && !text.contains('\x1b') && !text.contains("\nforged"), "{text}");
    }
}
