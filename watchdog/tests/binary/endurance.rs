//! Crashes and long runs. `CRASHES` and `SOAK_RESOLVES` set their sizes.

use crate::support::*;
use futures_util::future::join_all;
use serde_json::Value;
use std::cell::Cell;
use std::process::Stdio;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};

#[tokio::test]
async fn a_kill_during_a_write_leaves_the_old_file_or_the_new() {
    let (node, _) = instant_node().await;
    let home = Home::dialling(&node.endpoints[0], "");
    let long_url = || format!("https://video.example/{}/{}", fastrand::u64(..), "x".repeat(8000));
    let mut filler = home.watchdog().await;
    for _ in 0..100 {
        home.ask(&long_url()).await;
    }
    filler.stop().await;

    let read = |file| std::fs::read_to_string(home.state(file)).unwrap();
    let entries =
        || serde_json::from_str::<Value>(&read("meshdog_resolves.json")).unwrap()["entries"].as_array().unwrap().len();
    let full = entries();
    let client_id = read("client_id.txt");
    let unfinished = home.state("meshdog_resolves.json.new");
    let mut mid_write = 0;
    while mid_write < size("CRASHES", 10) {
        std::fs::remove_file(&unfinished).ok();
        // A welcome that the node does not confirm, so that this file is rewritten too.
        std::fs::write(home.state("v3_welcome_cache.json"), r#"{"nodes":{"other":{"welcome_hash":"1"}}}"#).unwrap();
        let mut watchdog = Process::start(&mut home.command(&[]));
        home.ask(&long_url()).await;
        tokio::time::sleep(Duration::from_micros(fastrand::u64(..3000))).await;
        watchdog.child.kill().await.unwrap();
        mid_write += usize::from(unfinished.exists());

        assert!(entries() + 1 >= full && read("client_id.txt") == client_id);
        assert_eq!(
            serde_json::from_str::<Value>(&read("v3_welcome_cache.json")).unwrap()["nodes"]["other"]["welcome_hash"],
            "1"
        );
    }
}

/// Passes connections on to `port`, and cuts each after a second.
async fn cutting_relay(port: u16) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let own_port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let mut far = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            near.set_nodelay(true).and(far.set_nodelay(true)).unwrap();
            tokio::time::timeout(Duration::from_secs(1), tokio::io::copy_bidirectional(&mut near, &mut far)).await.ok();
        }
    });
    own_port
}

#[tokio::test]
async fn no_resolve_is_lost_or_crossed_while_the_link_is_cut_every_second() {
    const PHASES: usize = 10;
    let (node, _) = instant_node().await;
    let relay = cutting_relay(node.endpoints[0].url().port().unwrap()).await;
    let home = Home::dialling(format!("ws://127.0.0.1:{relay}/mesh"), "");
    let watchdog = Process::start(home.command(&[]).stderr(Stdio::null()));
    let links = async || {
        answer(call(&home.pipe(), "{\"action\":\"meshdog_status\"}\n").await).await["links_opened"].as_u64().unwrap()
    };

    let sent = Cell::new(0);
    let mut samples = Vec::new();
    while samples.len() < PHASES || links().await < 3 {
        let goal = sent.get() + size("SOAK_RESOLVES", 20_000) / PHASES;
        let caller = async |_| {
            while sent.get() < goal {
                let serial = sent.replace(sent.get() + 1);
                let id = serial.to_string();
                let url = format!("https://video.example/{serial}/{:x>300}", "");
                let answer = answer(call(&home.pipe(), &request(&id, &url)).await).await;
                assert!(answer["id"] == id && answer["url"] == playback(&url), "{answer}");
            }
        };
        join_all((0..32).map(caller)).await;
        samples.push((watchdog.memory_kib("RssAnon"), watchdog.descriptors()));
    }
    println!(
        "{} resolves over {} links; KiB of heap and descriptors after each tenth: {samples:?}",
        sent.get(),
        links().await
    );
    let warm = samples[2];
    let last = samples[samples.len() - 1];
    assert!(last.0 < warm.0 + 4096 && last.1 < warm.1 + 40, "memory and descriptors stay flat: {samples:?}");
}
