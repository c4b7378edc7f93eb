//! Versions v1 to v3.1, formats and the welcome cache, from the watchdog's side.

use crate::harness::*;
use serde_json::json;
use tokio::time::Instant;

#[tokio::test(start_paused = true)]
async fn the_offer_and_the_hello_follow_the_config() {
    let config = "upstream.accept_formats = ['CBOR', 'json']\nupstream.tokens = { 'net://a' = 's3cret' }
                  protocol = { extensions = [], features = 'mine', hello = { region = 'eu' } }";
    let (_node, _dog, peer) = Net::default().connected(config, json!({})).await;
    assert_eq!(peer.headers["sec-websocket-protocol"], "whyknot-v3");
    assert_eq!(peer.headers["sec-websocket-extensions"], "permessage-deflate; client_max_window_bits");
    assert_eq!(peer.headers["authorization"], "Bearer s3cret");
    let hello = json!({"action": "client_hello", "welcome_hash": null, "client_id": "0".repeat(32),
        "accept_formats": ["cbor", "json"], "features": ["mine"], "region": "eu"});
    assert_eq!(peer.greeting, hello);
}

#[tokio::test(start_paused = true)]
async fn without_the_compression_layer_nothing_is_offered() {
    let (_node, _dog, peer) = Net::default().connected("layers.link = []", json!({})).await;
    assert!(!peer.headers.contains_key("sec-websocket-extensions"));
}

#[tokio::test(start_paused = true)]
async fn a_v2_node_gets_no_hello_and_requests_at_its_version() {
    for echo in [None, Some("")] {
        let net = Net::default();
        let mut node = net.script("a").await;
        let dog = net.watchdog("").await;
        let mut peer = node.accept(echo).await;
        peer.send(json!({"action": "welcome", "protocol_version": 2})).await;
        let (sent, _) = dog.round_trip(&mut peer, json!({"prefer_highest": true}), json!({})).await;
        assert_eq!((&sent["protocol_version"], &sent["correlation_id"]), (&json!(2), &json!("caller")));

        let (plain, _) = dog.round_trip(&mut peer, json!({}), json!({})).await;
        assert_eq!(plain.as_object().unwrap().len(), 4, "nothing is added to a v1 request: {plain}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_node_is_v1_after_a_second_and_a_late_welcome_counts() {
    let net = Net::default();
    let start = Instant::now();
    let mut node = net.script("a").await;
    let dog = net.watchdog("").await;
    let mut peer = node.accept(None).await;
    let (sent, _) = dog.round_trip(&mut peer, json!({"max_audio_channels": 2}), json!({})).await;
    assert_eq!(start.elapsed(), ms(1000));
    assert_eq!((&sent["max_audio_channels"], sent.get("protocol_version")), (&json!(2), None));

    peer.send(json!({"action": "welcome", "protocol_version": 2})).await;
    peer.idle(ms(1)).await;
    let (sent, _) = dog.round_trip(&mut peer, json!({"max_audio_channels": 2}), json!({})).await;
    assert_eq!((&sent["protocol_version"], &dog.status().link.unwrap().version), (&json!(2), &2));
}

#[tokio::test(start_paused = true)]
async fn the_version_is_clamped() {
    for (stated, used) in [(json!(9), 3), (json!(0), 1), (json!(-4), 1), (json!("x"), 3)] {
        let (_node, dog, mut peer) = Net::default().connected("", json!({"protocol_version": stated})).await;
        dog.resolves_through(&mut peer).await;
        assert_eq!(dog.status().link.unwrap().version, used);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cached_welcome_keeps_its_features_but_not_its_format() {
    let welcome = json!({"welcome_hash": "h", "features": ["resolve_cancel"], "negotiated_format": "msgpack"});
    let (mut node, dog, first) = Net::default().connected("", welcome).await;
    drop(first);
    let mut peer = node.greet(json!({"action": "welcome_cached"})).await;
    dog.resolves_through(&mut peer).await;
    let link = dog.status().link.unwrap();
    assert_eq!(peer.greeting["welcome_hash"], "h");
    assert_eq!(
        (link.welcome_cached, &*link.format, &link.extensions[..]),
        (true, "json", &["resolve_cancel".to_owned()][..])
    );
}

#[tokio::test(start_paused = true)]
async fn a_broken_agreement_costs_a_redial_and_no_answer() {
    let unoffered_format = (json!({"negotiated_format": "cbor"}), json!(["json"]));
    let unknown_welcome = (json!({"action": "welcome_cached"}), json!(["msgpack", "json"]));
    for (welcome, next_offer) in [unoffered_format, unknown_welcome] {
        let net = Net::default();
        let mut node = net.script("a").await;
        let dog = net.watchdog("").await;
        let call = dog.ask(json!({}));
        let _first = node.greet(welcome).await;
        let mut peer = node.greet(json!({})).await;
        assert_eq!(peer.greeting["accept_formats"], next_offer);
        let sent = peer.recv().await;
        peer.send(resolved(&sent)).await;
        assert_eq!(call.answer().await["action"], "resolved");
    }
}

#[tokio::test(start_paused = true)]
async fn binary_on_a_json_link_leaves_that_node_only_json() {
    let (mut node, dog, mut peer) = Net::default().connected("", json!({})).await;
    let call = dog.ask(json!({}));
    let sent = peer.recv().await;
    peer.send_msgpack(json!(["resolved", sent["id"], "https://cdn.example/"])).await;
    let mut peer = node.greet(json!({})).await;
    assert_eq!(peer.greeting["accept_formats"], json!(["json"]));
    let again = peer.recv().await;
    peer.send(resolved(&again)).await;
    assert_eq!(call.answer().await["url"], resolved(&sent)["url"]);
}
