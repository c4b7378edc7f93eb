//! The node, as watchdogs of each version and strangers see it.

use crate::harness::*;
use futures_util::SinkExt;
use meshdog::{Frame, FrameKind, Refused, lock};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

const V3: (&str, &str) = ("sec-websocket-protocol", "whyknot-v3");
const BEHIND_PROXY: &str = "node.trusted_proxies = ['127.0.0.0/8', '::1']\n";

async fn greeted(net: &Net, headers: &[(&'static str, &str)], hello: Value) -> Peer {
    let mut peer = net.client(&[&[V3], headers].concat()).await.unwrap();
    peer.send(merged(json!({"action": "client_hello"}), hello)).await;
    peer.greeting = peer.recv().await;
    peer
}

async fn from(net: &Net, forwarded_for: &str) -> Peer {
    greeted(net, &[("x-forwarded-for", forwarded_for)], json!({})).await
}

async fn ask(peer: &mut Peer, fields: Value) -> Value {
    peer.send(request(fields)).await;
    peer.recv().await
}

async fn status(net: &Net, headers: &[(&'static str, &str)]) -> u16 {
    net.client(headers).await.map_or_else(|error| error.downcast::<Refused>().unwrap().status.as_u16(), |_| 101)
}

#[tokio::test(start_paused = true)]
async fn results_are_arrays_in_the_first_known_format_and_control_frames_are_json() {
    let net = Net::default();
    let _node = net.node("a", "").await;
    let mut peer = greeted(&net, &[], json!({"accept_formats": [7, "unknown", "msgpack", "cbor"]})).await;
    assert_eq!(peer.greeting["negotiated_format"], "msgpack");
    let log = ask(&mut peer, json!({"url": "https://video.example/?log", "protocol_version": 3})).await;
    assert_eq!(log, json!(["resolve_log", "caller", "careful"]));
    let slots = json!([
        "resolved",
        "caller",
        "https://cdn.example/?log",
        "test",
        null,
        "mp4",
        null,
        null,
        null,
        null,
        null,
        null,
        null
    ]);
    assert_eq!(peer.recv().await, slots);
    assert_eq!(ask(&mut peer, json!({"action": "ping"})).await, json!({"action": "pong"}));
}

#[tokio::test(start_paused = true)]
async fn old_watchdogs_are_welcomed_unasked_and_get_v1_fields() {
    let net = Net::default();
    let _node = net.node("a", "").await;
    let mut peer = net.client(&[]).await.unwrap();
    assert_eq!(peer.recv().await["protocol_version"], 2);
    let answer = ask(&mut peer, json!({"url": "https://video.example/"})).await;
    assert_eq!(answer, json!({"action": "resolved", "id": "caller", "url": "https://cdn.example/", "engine": "test"}));

    let mut later = net.client(&[("sec-websocket-protocol", "other, vrcresolver-v3")]).await.unwrap();
    assert_eq!(later.headers["sec-websocket-protocol"], "vrcresolver-v3");
    assert_eq!(ask(&mut later, json!({})).await["action"], "welcome", "a request may stand in for the hello");
    assert_eq!(later.recv().await["action"], "resolved");
}

#[tokio::test(start_paused = true)]
async fn nodes_with_the_same_config_confirm_each_others_welcome() {
    let mut hash = Value::Null;
    for (config, action) in
        [("", "welcome"), ("node.name = 'other'", "welcome_cached"), ("protocol.features = 'x'", "welcome")]
    {
        let net = Net::default();
        let _node = net.node("a", config).await;
        let welcome = greeted(&net, &[], json!({"welcome_hash": hash})).await.greeting;
        assert_eq!((&welcome["action"], welcome["features"].is_array()), (&json!(action), action == "welcome"));
        hash = welcome.get("welcome_hash").cloned().unwrap_or(hash);
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_field_is_named_and_the_link_stays() {
    let net = Net::default();
    let _node = net.node("a", "").await;
    let mut peer = greeted(&net, &[], json!({})).await;
    for (field, value, reason) in [
        ("url", json!(null), "invalid_field"),
        ("url", json!("--exec=x"), "invalid_field"),
        ("url", json!(format!("https://video.example/{}", "x".repeat(20_000))), "oversize_field"),
        ("player", json!("vlc"), "invalid_field"),
        ("maxHeight", json!("720"), "invalid_field"),
        ("accept_codecs", json!([1]), "invalid_field"),
    ] {
        let error = ask(&mut peer, json!({field: value})).await;
        assert_eq!(error, json!({"action": "protocol_error", "reason": reason, "field": field, "id": "caller"}));
    }
    assert_eq!(ask(&mut peer, json!({"url": "file:///etc/passwd"})).await["reason"], "extractor_unsupported");
    assert_eq!(ask(&mut peer, json!({"url": "http://0x7f.1/"})).await["reason"], "address_refused");
    assert!(lock(&net.engine.jobs).is_empty());
}

#[tokio::test(start_paused = true)]
async fn only_a_known_token_and_no_web_page_gets_in() {
    let net = Net::default();
    let _node = net.node("a", r##"node.tokens = ["first", "# friends\r\nsecond # a member\r\n\r\n"]"##).await;
    for (authorization, expected) in [
        ("Bearer first", 101),
        ("bearer  second", 101),
        ("Bearer firs", 401),
        ("Bearer ", 401),
        ("Bearer # friends", 401),
    ] {
        assert_eq!(status(&net, &[("authorization", authorization)]).await, expected, "{authorization}");
    }
    assert_eq!(status(&net, &[]).await, 401);
    assert_eq!(status(&net, &[("authorization", "Bearer first"), ("origin", "null")]).await, 403);
}

#[tokio::test(start_paused = true)]
async fn eighty_players_cost_one_extraction() {
    let net = Net::default();
    let _node = net.node("a", BEHIND_PROXY).await;
    let mut peers = Vec::new();
    for player in 0..80 {
        let peer = peers.push_mut(from(&net, &format!("198.51.100.{player}")).await);
        peer.send(request(json!({"id": player.to_string(), "url": "https://video.example/?wait=500"}))).await;
        sleep(ms(10)).await;
    }
    for (player, peer) in peers.iter_mut().enumerate() {
        assert_eq!(peer.recv().await["id"], player.to_string());
    }
    assert_eq!(lock(&net.engine.jobs).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_bound_url_goes_only_to_its_address_as_trusted_proxies_report_it() {
    let bound = json!({"url": "https://video.example/?ip=203.0.113.7"});
    for (config, forwarded_for, plays) in [
        (BEHIND_PROXY, "203.0.113.7", true),
        (BEHIND_PROXY, "198.51.100.1, 203.0.113.7:4711, 127.0.0.2", true),
        (BEHIND_PROXY, "203.0.113.7, 198.51.100.1", false),
        (BEHIND_PROXY, "203.0.113.7, garbage", false),
        ("", "203.0.113.7", false),
    ] {
        let net = Net::default();
        let _node = net.node("a", config).await;
        let answer = ask(&mut from(&net, forwarded_for).await, bound.clone()).await;
        assert_eq!(answer.get("url").is_some(), plays, "{forwarded_for}: {answer}");
    }
}

#[tokio::test(start_paused = true)]
async fn connections_are_limited_for_each_client_and_overall() {
    let net = Net::default();
    let _node =
        net.node("a", &format!("{BEHIND_PROXY}node.limits = {{ connections = 2, connections_per_client = 1 }}")).await;
    let first = from(&net, "2001:db8::1").await;
    assert_eq!(status(&net, &[("x-forwarded-for", "2001:db8::2")]).await, 429);
    let _second = from(&net, "198.51.100.1").await;
    assert_eq!(status(&net, &[("x-forwarded-for", "198.51.100.2")]).await, 503);
    drop(first);
    sleep(ms(1)).await;
    assert_eq!(status(&net, &[("x-forwarded-for", "2001:db8::2")]).await, 101);
}

#[tokio::test(start_paused = true)]
async fn a_clients_rate_survives_its_reconnecting_and_touches_no_other() {
    let net = Net::default();
    let _node = net.node("a", &format!("{BEHIND_PROXY}node.limits.resolves_per_minute_per_client = 3")).await;
    for _ in 0..3 {
        assert_eq!(ask(&mut from(&net, "198.51.100.1").await, json!({})).await["action"], "resolved");
    }
    let mut peer = from(&net, "198.51.100.1").await;
    let limited = json!({"action": "rate_limited", "meshAction": "resolve", "limit": 3, "windowSeconds": 60, "retryAfterSeconds": 20, "id": "caller"});
    assert_eq!(ask(&mut peer, json!({})).await, limited);
    assert_eq!(ask(&mut from(&net, "198.51.100.2").await, json!({})).await["action"], "resolved");
    sleep(ms(20_000)).await;
    assert_eq!(ask(&mut peer, json!({})).await["action"], "resolved");
}

#[tokio::test(start_paused = true)]
async fn the_queue_is_bounded_and_fair() {
    let net = Net::default();
    let _node =
        net.node("a", &format!("{BEHIND_PROXY}node.limits = {{ in_flight_per_client = 48, queue = 43 }}")).await;
    let slow = |name: &str| json!({"url": format!("https://video.example/{name}?wait=1000"), "patient": true});
    let mut greedy = from(&net, "198.51.100.1").await;
    let mut modest = from(&net, "198.51.100.2").await;
    let start = Instant::now();
    for name in 0..48 {
        greedy.send(request(slow(&name.to_string()))).await;
    }
    assert_eq!(ask(&mut greedy, slow("one too many")).await["action"], "rate_limited");
    assert_eq!(net.engine.running(), 6, "one client cannot take all eight slots");
    for name in ["seventh", "eighth", "queued"] {
        modest.send(request(slow(name))).await;
    }
    assert_eq!(ask(&mut modest, slow("past the queue")).await["reason"], "node_busy");
    for round in [1000, 1000, 2000] {
        assert_eq!((&modest.recv().await["action"], start.elapsed()), (&json!("resolved"), ms(round)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_caller_with_its_own_ytdlp_is_not_kept_in_the_queue() {
    let net = Net::default();
    let _node = net.node("a", "").await;
    let mut peer = greeted(&net, &[], json!({})).await;
    let start = Instant::now();
    for name in 0..6 {
        peer.send(request(json!({"url": format!("https://video.example/{name}?wait=20000")}))).await;
    }
    assert_eq!(ask(&mut peer, json!({})).await["reason"], "node_busy");
    assert_eq!(start.elapsed(), ms(250));
}

#[tokio::test(start_paused = true)]
async fn frames_that_are_no_request_have_a_rate_too() {
    let padded = format!(r#"{{"action":"resolve","id":"a","url":"https://video.example/"{}}}"#, " ".repeat(100 << 10));
    for (name, junk) in [
        ("unknown", r#"{"action":"novel"}"#),
        ("malformed", "{"),
        ("a pong", r#"{"action":"pong"}"#),
        ("without an id", r#"{"action":"resolve"}"#),
        ("a request that is mostly padding", &padded),
    ] {
        let net = Net::default();
        let _node = net.node("a", &format!("{BEHIND_PROXY}node.limits.other_frames_per_minute_per_client = 20")).await;
        let mut peer = from(&net, "198.51.100.1").await;
        let start = Instant::now();
        for _ in 0..20 {
            peer.link.send(Frame::new(FrameKind::Text, junk.to_owned())).await.ok();
        }
        while peer.next().await.is_some() {}
        assert!(start.elapsed() < ms(1000), "{name}");
        assert_eq!(status(&net, &[("x-forwarded-for", "198.51.100.1")]).await, 429, "{name}");
        assert_eq!(status(&net, &[("x-forwarded-for", "198.51.100.2")]).await, 101, "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn silent_and_deaf_clients_are_dropped_and_others_are_served() {
    let net = Net::default();
    let node = net.node("a", "").await;
    let start = Instant::now();
    let mut no_hello = net.client(&[V3]).await.unwrap();
    let mut silent = from(&net, "").await;
    let mut deaf = from(&net, "").await;
    let ping = Frame::new(FrameKind::Text, r#"{"action":"ping"}"#);
    while timeout(ms(1), deaf.link.send(ping.clone())).await.is_ok() {}
    assert_eq!(ask(&mut from(&net, "").await, json!({})).await["action"], "resolved");

    assert_eq!((no_hello.next().await, start.elapsed()), (None, ms(10_000)));
    assert_eq!((silent.next().await, start.elapsed()), (None, ms(180_000)));
    sleep(ms(1000)).await;
    assert_eq!(node.context.monitor.status().links_open, 0);
}
