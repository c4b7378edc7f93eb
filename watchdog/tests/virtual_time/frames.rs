//! What a watchdog does with each frame, and with silence.

use crate::harness::*;
use meshdog::{FrameKind, Message};
use serde_json::json;
use tokio::time::{Instant, sleep};

fn msgpack() -> serde_json::Value {
    json!({"negotiated_format": "msgpack"})
}

#[tokio::test(start_paused = true)]
async fn binary_answers_reach_their_callers_as_json_in_any_order() {
    let (_node, dog, mut peer) = Net::default().connected("", msgpack()).await;
    let first = dog.ask(json!({"id": "same"}));
    let first_sent = peer.recv().await;
    let second = dog.ask(json!({"id": "same"}));
    let second_sent = peer.recv().await;
    peer.send_msgpack(json!(["fallback_native", second_sent["id"], "warp_down", "a\nb", {"later": 1}])).await;
    peer.send_msgpack(json!(["resolved", first_sent["id"], "https://cdn.example/1", null, "config"])).await;
    assert_eq!(
        first.answer().await,
        json!({"action": "resolved", "id": "same", "url": "https://cdn.example/1", "config": "config"})
    );
    assert_eq!(
        second.answer().await,
        json!({"action": "fallback_native", "id": "same", "reason": "warp_down", "public_message": "a\nb"})
    );
}

#[tokio::test(start_paused = true)]
async fn unknown_fields_pass_both_ways() {
    let (_node, dog, mut peer) = Net::default().connected("", msgpack()).await;
    let novelty = json!({"é\"": [1, 2.5, null, u64::MAX]});
    let (sent, answer) = dog.round_trip(&mut peer, novelty.clone(), novelty.clone()).await;
    assert_eq!((&sent["é\""], &answer["é\""]), (&novelty["é\""], &novelty["é\""]));
}

#[tokio::test(start_paused = true)]
async fn stray_frames_cost_nothing() {
    let net = Net::default();
    let (_node, dog, mut peer) = net.connected("", msgpack()).await;
    let call = dog.ask(json!({}));
    let sent = peer.recv().await;
    let too_deep = format!(r#"{{"action":"resolved","id":{},"x":{}{}}}"#, sent["id"], "[".repeat(65), "]".repeat(65));
    for text in ["", "[]", "{}", r#"{"action":"resolved","id":"nobody"}"#, r#"{"action":"welcome"}"#, &too_deep] {
        peer.send_frame(FrameKind::Text, text).await;
    }
    for slots in
        [json!([]), json!({}), json!(["new", 1]), json!(["rate_limited", "resolve"]), json!(["protocol_error"])]
    {
        peer.send_msgpack(slots).await;
    }
    peer.send(resolved(&sent)).await;
    assert_eq!((&call.answer().await["url"], net.dials("a").len()), (&resolved(&sent)["url"], 1));
}

#[tokio::test(start_paused = true)]
async fn control_frames_are_recognised_as_binary_and_answered_as_text() {
    let net = Net::default();
    let (_node, _dog, mut peer) = net.connected("", msgpack()).await;
    peer.send_msgpack(json!(["ping"])).await;
    assert_eq!(peer.recv().await, json!({"action": "pong"}));
    for _ in 0..3 {
        let quiet_since = Instant::now();
        assert_eq!((peer.next().await, quiet_since.elapsed()), (Some(json!({"action": "ping"})), ms(45_000)));
        peer.send_msgpack(json!(["pong"])).await;
    }
    assert_eq!(net.dials("a").len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_silent_link_is_left_sooner_when_a_caller_waits() {
    for (a_caller_waits, ping_after, dead_after) in [(false, 45_000, 55_000), (true, 1500, 4500)] {
        let (_node, dog, mut peer) = Net::default().connected("", json!({})).await;
        let start = Instant::now();
        if a_caller_waits {
            dog.ask(json!({}));
            peer.recv().await;
        }
        assert_eq!((peer.next().await, start.elapsed()), (Some(json!({"action": "ping"})), ms(ping_after)));
        assert_eq!((peer.next().await, start.elapsed()), (None, ms(dead_after)));
    }
}

#[tokio::test(start_paused = true)]
async fn the_deadline_leaves_the_caller_time_to_fall_back() {
    let cases =
        [(json!(null), 15_000), (json!(27_000), 26_500), (json!(600), 300), (json!(u64::MAX), 90_000), (json!(-1), 0)];
    for (allowed, waited) in cases {
        let (_node, dog, mut peer) = Net::default().connected("", json!({})).await;
        tokio::spawn(async move { while peer.recv().await.is_object() {} });
        let start = Instant::now();
        assert_eq!(dog.ask(json!({"wrapper_deadline_ms": allowed})).reason().await, "client_deadline_exceeded");
        assert_eq!(start.elapsed(), ms(waited));
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_that_is_not_ready_is_asked_twice_more_while_the_deadline_allows() {
    let cases = [
        (json!(null), 15_000, vec![0, 750, 3000]),
        (json!(100), 15_000, vec![0, 100, 200]),
        (json!(null), 3000, vec![0, 750]),
    ];
    for (retry_after, allowed, times) in cases {
        let (_node, dog, mut peer) = Net::default().connected("", json!({})).await;
        let call = dog.ask(json!({"wrapper_deadline_ms": allowed}));
        let start = Instant::now();
        let mut ids = Vec::new();
        for &time in &times {
            let sent = peer.recv().await;
            assert_eq!((start.elapsed(), &sent["correlation_id"]), (ms(time), &json!("caller")));
            assert!(!ids.contains(&sent["id"]));
            let not_yet =
                json!({"action": "fallback_native", "reason": "discovery_in_progress", "retry_after_ms": retry_after});
            peer.send(merged(not_yet, json!({"id": ids.push_mut(sent["id"].clone())}))).await;
        }
        assert_eq!(
            (call.reason().await, start.elapsed()),
            (json!("discovery_in_progress"), ms(*times.last().unwrap()))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_rate_limit_pauses_that_node_even_across_a_redial() {
    let (mut node, dog, mut peer) = Net::default().connected("", json!({})).await;
    let (cached, _) = dog.round_trip(&mut peer, json!({}), json!({})).await;
    let (call, _) = (dog.ask(json!({})), peer.recv().await);
    peer.send(json!({"action": "rate_limited", "meshAction": "playback_feedback"})).await;
    dog.resolves_through(&mut peer).await;
    peer.send(json!({"action": "rate_limited", "meshAction": "resolve", "retryAfterSeconds": 9999})).await;
    assert_eq!(call.reason().await, "rate_limited");

    drop(peer);
    let mut peer = node.greet(json!({})).await;
    peer.idle(ms(59_000)).await;
    assert_eq!(dog.ask(json!({})).reason().await, "rate_limited");
    assert_eq!(dog.ask(json!({"url": cached["url"]})).answer().await["action"], "resolved");
    peer.idle(ms(1000)).await;
    dog.resolves_through(&mut peer).await;
}

#[tokio::test(start_paused = true)]
async fn a_protocol_error_fails_only_the_request_that_it_names() {
    let (_node, dog, mut peer) = Net::default().connected("", json!({})).await;
    let spared = dog.ask(json!({}));
    let spared_sent = peer.recv().await;
    let named = dog.ask(json!({}));
    let named_sent = peer.recv().await;
    peer.send(json!({"action": "protocol_error"})).await;
    peer.send(json!({"action": "protocol_error", "id": named_sent["id"]})).await;
    peer.send(resolved(&spared_sent)).await;
    assert_eq!((named.reason().await, spared.reason().await), (json!("protocol_error"), json!(null)));
}

#[tokio::test(start_paused = true)]
async fn an_unsafe_url_is_rejected_and_not_cached() {
    let (_node, strict, mut strict_peer) = Net::default().connected("", json!({})).await;
    let (_node, lax, mut lax_peer) = Net::default().connected("policy.allow_private_addresses = true", json!({})).await;
    let source = json!({"url": "https://video.example/same"});
    for url in [json!("file:///etc/passwd"), json!("https://cdn.example/\nERROR"), json!(7), json!("http://10.0.0.1/")]
    {
        let (_, answer) = strict.round_trip(&mut strict_peer, source.clone(), json!({"url": url})).await;
        assert_eq!((&answer["reason"], answer.get("url")), (&json!("resolved_url_rejected"), None));
        let (_, answer) = lax.round_trip(&mut lax_peer, source.clone(), json!({"url": url})).await;
        assert_eq!(answer["action"] == "resolved", url == "http://10.0.0.1/");
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_that_would_outgrow_a_frame_is_refused_and_the_link_stays() {
    let (_node, dog, mut peer) = Net::default().connected("", json!({})).await;
    assert_eq!(dog.ask(json!({"padding": "x".repeat(4 << 20)})).reason().await, "internal_error");
    dog.resolves_through(&mut peer).await;
}

#[tokio::test(start_paused = true)]
async fn a_line_that_is_no_request_gets_a_refusal_with_its_id() {
    let dog = Net::default().watchdog("").await;
    for line in ["nonsense", "{}", r#"{"action":"resolve","id":"a","url":7}"#, r#"{"action":"ping","id":"a"}"#] {
        let answer = dog.dispatcher.answer(Message::parse(line)).await.unwrap();
        assert_eq!(answer.str("reason").unwrap(), "internal_error");
        assert_eq!(answer.id().is_some(), line.contains("id"));
    }
}

#[tokio::test(start_paused = true)]
async fn stopping_answers_those_who_wait_and_closes_the_link() {
    let (_node, dog, mut peer) = Net::default().connected("protocol.extensions = []", json!({})).await;
    let (call, _) = (dog.ask(json!({})), peer.recv().await);
    dog.running.stop().await;
    sleep(ms(1)).await;
    assert_eq!((call.reason().await, peer.next().await), (json!("server_unreachable"), None));
}
