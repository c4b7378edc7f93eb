//! Each file of examples/scripts, with an embedded node and with a hosted one.

use crate::rig::*;
use crate::support::*;
use serde_json::json;

const VIDEO: &str = "https://video.example/a";

/// A watchdog with an embedded node, one that dials, and the node that it dials. All have `scripts`.
async fn both_ways(scripts: &[&str]) -> ([End; 2], End) {
    let node = End::node(scripts, "").await;
    (tokio::join!(End::watchdog(scripts, ""), node.client(scripts, "")).into(), node)
}

#[test]
fn each_is_short_and_the_manual_shows_those_that_it_quotes_as_they_are() {
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/scripts")).unwrap() {
        let path = file.unwrap().path();
        assert!(std::fs::read_to_string(&path).unwrap().lines().count() < 30, "{path:?}");
    }
    assert!(example("../string-table/src/table.rs").lines().count() < 30);
    assert!(example("../../docs/scripts.md").contains(&example("tally.rhai")));
}

#[tokio::test]
async fn resolve_shows_progress_with_a_watchdog_and_without() {
    let script = example("progress.rhai");
    let (watchdogs, _node) = both_ways(&[&script]).await;
    for home in [&watchdogs[0].home, &watchdogs[1].home, &scripted(&[&script], "")] {
        let ran = home.run(&["resolve", "https://slow.example/a"]).await;
        assert_eq!(ran.stdout, "https://cdn.example/slow.mp4\n", "{ran:?}");
        assert_eq!(ran.stderr, "0% converting\n25% converting\n50% converting\n75% converting\n");
    }
}

#[tokio::test]
async fn a_stale_url_is_forgotten_by_every_watchdog_that_agreed() {
    let script = example("stale.rhai");
    let url = "https://live.example/a";
    let (mut watchdogs, node) = both_ways(&[&script]).await;
    let mut idle = node.client(&[&script], "").await;
    let stranger = node.client(&[], "").await;
    let strangers = stranger.resolves(url).await;
    for watchdog in &mut watchdogs {
        let first = watchdog.resolves(url).await;
        assert!(first.is_string());
        watchdog.process.rest_of_line("0.rhai: an answer for live.example is stale").await;
        until(async || (watchdog.resolves(url).await != first).then_some(())).await;
    }
    idle.process.rest_of_line("is stale").await;
    assert_eq!(stranger.resolves(url).await, strangers, "it still has its own answer");
    assert!(!stranger.home.log().contains("stale"));
}

#[tokio::test]
async fn a_batch_is_answered_in_order() {
    let (watchdogs, _node) = both_ways(&[&example("batch.rhai"), ENGINE]).await;
    for watchdog in watchdogs {
        let urls = [VIDEO, "ftp://video.example/b", "https://video.example/c"];
        let result = watchdog.send(json!({"action": "batch", "id": "b", "urls": urls})).await;
        assert_eq!([&result["action"], &result["id"]], ["batch_result", "b"]);
        assert_eq!(result["answers"][0]["url"], playback(urls[0]));
        assert_eq!(result["answers"][1]["reason"], "extractor_unsupported");
        assert_eq!(result["answers"][2]["url"], playback(urls[2]));
        assert_eq!(watchdog.send(json!({"action": "batch", "id": "b", "urls": 3})).await["reason"], "protocol_error");
    }
}

#[tokio::test]
async fn a_batch_counts_against_the_nodes_limits() {
    let script = example("batch.rhai");
    let limits = "node.open_to_anyone = true\nnode.limits.resolves_per_minute_per_client = 3";
    let node = End::node(&[&script, ENGINE], limits).await;
    let watchdog = node.client(&[&script], "").await;
    let batch = json!({"action": "batch", "id": "b", "urls": [VIDEO, VIDEO, VIDEO]});
    assert_eq!(watchdog.send(batch).await["action"], "batch_result");
    assert_eq!(watchdog.home.ask(VIDEO).await["reason"], "rate_limited");
}

#[tokio::test]
async fn a_prefetched_url_is_answered_from_the_cache() {
    let (watchdogs, _node) = both_ways(&[&example("prefetch.rhai"), ENGINE]).await;
    for mut watchdog in watchdogs {
        let answer = watchdog.send(resolve("p", VIDEO, json!({"action": "prefetch"}))).await;
        assert_eq!(answer, json!({"action": "prefetch_result", "accepted": true, "id": "p"}));
        watchdog.process.rest_of_line("from the site").await;
        assert_eq!(watchdog.resolves(VIDEO).await, playback(VIDEO));
        watchdog.process.rest_of_line("(cached)").await;
    }
}

#[tokio::test]
async fn only_so_many_prefetches_run_at_once() {
    let watchdog = End::watchdog(&[&example("prefetch.rhai"), "fn engine(request) { wait(600000, || ()) }"], "").await;
    for count in 1..=17 {
        let answer = watchdog.send(resolve("p", &format!("{VIDEO}{count}"), json!({"action": "prefetch"}))).await;
        assert_eq!(answer["accepted"], count <= 16);
    }
}

#[tokio::test]
async fn v4_is_spoken_only_where_both_ends_have_it() {
    let v4 = example("v4.toml");
    let new = End::node(&[ENGINE], &v4).await;
    let old = End::node(&[ENGINE], "").await;
    let cases = [
        ("embedded", "embedded:", &*v4, "whyknot-v4", "> binary"),
        ("both", &new.url, &v4, "whyknot-v4", "> binary"),
        ("only the watchdog", &old.url, &v4, "whyknot-v3", "> text"),
        ("only the node", &new.url, "", "whyknot-v3", "> text"),
    ];
    for (name, url, config, subprotocol, frame) in cases {
        let home = scripted(&[ENGINE], config);
        let shown = probe(&home, url, &[plain("1", VIDEO), resolve("2", VIDEO, json!({"own": 1}))]).await;
        assert!(shown.contains(subprotocol), "{name}: {shown}");
        assert!(has_line(&shown, &[frame, r#""resolve""#, r#""id":"1""#]), "{name}: {shown}");
        assert!(has_line(&shown, &["> text", r#""own":1"#]), "{name}: a field without a slot is kept: {shown}");
        assert!(has_line(&shown, &["< binary", r#""resolved""#, r#""id":"1""#]), "{name}: {shown}");
    }
}

#[tokio::test]
async fn a_mock_node_serves_a_client_that_has_no_script() {
    let node = End::node(&[&example("mock.rhai")], "").await;
    let client = node.client(&[], "").await;
    let answer = client.home.ask(VIDEO).await;
    assert_eq!([&answer["url"], &answer["container"]], ["https://cdn.example/video.example.mp4", "mp4"]);
    assert_eq!(client.resolves("https://late.example/").await, "https://cdn.example/late.mp4");
    assert_eq!(client.home.ask("https://down.example/").await["reason"], "warp_down");
    assert_eq!(client.home.ask("https://busy.example/").await["reason"], "rate_limited");
}

#[tokio::test]
async fn each_link_has_a_tally_of_its_own() {
    let script = example("tally.rhai");
    let ([embedded, dialling], node) = both_ways(&[&script, ENGINE]).await;
    for mut watchdog in [embedded, dialling, node.client(&[&script], "").await] {
        watchdog.resolves("https://video.example/1").await;
        watchdog.resolves("https://video.example/2").await;
        watchdog.process.rest_of_line("0.rhai: 2 so far").await;
        assert!(!watchdog.process.console().contains("3 so far"));
    }
}
