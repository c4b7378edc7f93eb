//! Redialling, and moving between nodes.

use crate::harness::*;
use serde_json::json;
use tokio::time::{Instant, sleep};

const TWO_NODES: &str = "upstream.urls = ['net://a', 'net://b']";

#[tokio::test(start_paused = true)]
async fn a_request_is_sent_again_twice_at_most() {
    let (mut node, dog, mut peer) = Net::default().connected("", json!({})).await;
    dog.resolves_through(&mut peer).await;
    let call = dog.ask(json!({}));
    let start = Instant::now();
    let first = peer.recv().await;
    for latest in [0, 250] {
        drop(peer);
        peer = node.greet(json!({})).await;
        let again = peer.recv().await;
        assert!(again["url"] == first["url"] && again["id"] != first["id"]);
        assert!(start.elapsed() <= ms(latest), "at once after a good link, and then within the shortest backoff");
    }
    drop(peer);
    assert_eq!(call.reason().await, "server_unreachable");
}

#[tokio::test(start_paused = true)]
async fn without_the_reconnect_layer_there_is_one_link() {
    let net = Net::default();
    let (_node, dog, mut peer) = net.connected("layers.request = ['deadline']", json!({})).await;
    dog.resolves_through(&mut peer).await;
    drop(peer);
    sleep(ms(60_000)).await;
    assert_eq!((dog.ask(json!({})).reason().await, net.dials("a").len()), (json!("server_unreachable"), 1));
}

#[tokio::test(start_paused = true)]
async fn the_backoff_doubles_to_thirty_seconds() {
    let net = Net::default();
    let _dog = net.watchdog("").await;
    sleep(ms(3_600_000)).await;
    let dials = net.dials("a");
    let gaps: Vec<_> = dials.windows(2).map(|pair| pair[1] - pair[0]).collect();
    for (failures, &gap) in gaps.iter().enumerate() {
        assert!(gap <= ms(250 << failures.min(7)).min(ms(30_000)) + ms(1), "gap {failures} is {gap:?}");
    }
    assert!((180..320).contains(&gaps.len()), "full jitter averages 15 s, and there were {} dials", gaps.len());
}

#[tokio::test(start_paused = true)]
async fn callers_cut_the_backoff_short_to_one_dial_in_250_ms() {
    let net = Net::default();
    let dog = net.watchdog("").await;
    sleep(ms(600_000)).await;
    let before = net.dials("a").len();
    let start = Instant::now();
    while start.elapsed() < ms(10_000) {
        let asked = Instant::now();
        assert_eq!(dog.ask(json!({})).reason().await, "server_unreachable");
        assert!(asked.elapsed() <= ms(250));
        sleep(ms(1)).await;
    }
    assert!((40..=44).contains(&(net.dials("a").len() - before)));
}

#[tokio::test(start_paused = true)]
async fn a_node_that_never_welcomes_fails_after_five_seconds() {
    let net = Net::default();
    let start = Instant::now();
    let mut node = net.script("a").await;
    let dog = net.watchdog("").await;
    let call = dog.ask(json!({}));
    let _mute = node.accept(Some("whyknot-v3")).await;
    assert_eq!((call.reason().await, start.elapsed()), (json!("server_unreachable"), ms(5000)));
}

#[tokio::test(start_paused = true)]
async fn the_next_node_is_dialled_at_once_after_a_failure_and_after_a_second_of_silence() {
    for (first_listens, wait) in [(false, 0), (true, 1000)] {
        let net = Net::default();
        let start = Instant::now();
        let _mute = Some(net.script("a").await).filter(|_| first_listens);
        let mut second = net.script("b").await;
        let dog = net.watchdog(TWO_NODES).await;
        dog.resolves_through(&mut second.greet(json!({})).await).await;
        assert_eq!(start.elapsed(), ms(wait));
    }
}

#[tokio::test(start_paused = true)]
async fn moving_back_to_the_preferred_node_loses_no_request() {
    let net = Net::default();
    let mut second = net.script("b").await;
    let dog = net.watchdog(TWO_NODES).await;
    let mut stand_in = second.greet(json!({})).await;
    let call = dog.ask(json!({}));
    let sent = stand_in.recv().await;

    let mut preferred = net.script("a").await.greet(json!({})).await;
    preferred.idle(ms(1)).await;
    dog.resolves_through(&mut preferred).await;
    stand_in.send(resolved(&sent)).await;
    assert_eq!((&call.answer().await["action"], stand_in.next().await), (&json!("resolved"), None));
}

#[tokio::test(start_paused = true)]
async fn a_token_goes_to_its_own_node_only() {
    let net = Net::default();
    let mut second = net.script("b").await;
    let _dog = net.watchdog(&format!("{TWO_NODES}\nupstream.tokens = {{ 'net://a' = 'for a' }}")).await;
    assert!(!second.greet(json!({})).await.headers.contains_key("authorization"));
}

#[tokio::test(start_paused = true)]
async fn a_draining_node_finishes_its_work_and_no_request_fails() {
    let net = Net::default();
    let first = net.node("a", "").await;
    let _second = net.node("b", "").await;
    let dog = net.watchdog(TWO_NODES).await;
    let ask = |name: u32, wait: u32| dog.ask(json!({"url": format!("https://video.example/{name}?wait={wait}")}));
    let mut calls = vec![ask(0, 3000)];
    sleep(ms(10)).await;
    let load = async {
        for name in 1..50 {
            calls.push(ask(name, 450));
            sleep(ms(100)).await;
        }
    };
    tokio::join!(first.drain(), load);
    for call in calls {
        assert_eq!(call.answer().await["action"], "resolved");
    }
    assert_eq!(meshdog::lock(&net.engine.jobs).iter().filter(|url| url.ends_with("3000")).count(), 1);
    assert_eq!(dog.status().link.unwrap().url.to_string(), "net://b");
}

#[tokio::test(start_paused = true)]
async fn a_url_bound_to_the_node_is_resolved_here_if_embedded_is_listed() {
    let net = Net::default();
    let _node = net.node("a", "").await;
    let bound = json!({"url": "https://video.example/?ip=203.0.113.7"});
    let refusal = net.watchdog("").await.ask(bound.clone()).answer().await;
    assert!(refusal["reason"] == "address_bound" && refusal["public_message"].is_string());

    let dog = net.watchdog("upstream.urls = ['net://a', 'embedded:']").await;
    for _ in 0..2 {
        assert_eq!(dog.ask(bound.clone()).answer().await["url"], "https://cdn.example/?ip=203.0.113.7");
    }
    let status = dog.status();
    assert_eq!((status.counts.cached, status.link.unwrap().url.to_string()), (1, "net://a".into()));
}
