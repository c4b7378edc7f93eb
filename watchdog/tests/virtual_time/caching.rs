//! Which requests share a trip or a cache entry.

use crate::harness::*;
use meshdog::tower::layer::layer_fn;
use meshdog::video::ResolveCache;
use meshdog::{Cache, Message, NoOptions, Registry, Request, Resolver, async_trait, lock};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::SystemTime;
use tokio::time::sleep;

fn same(fields: Value) -> Value {
    merged(json!({"url": "https://video.example/same"}), fields)
}

#[tokio::test(start_paused = true)]
async fn requests_that_differ_only_in_who_asks_share_a_trip_and_an_entry() {
    let (_node, dog, mut peer) = Net::default().connected("", json!({})).await;
    let first = dog.ask(same(json!({"id": "1", "a": 1, "b": [2]})));
    let second = dog
        .ask(same(json!({"id": "2", "b": [2], "a": 1, "c": null, "correlation_id": "x", "wrapper_deadline_ms": 9000})));
    let sent = peer.recv().await;
    peer.idle(ms(100)).await;
    peer.send(resolved(&sent)).await;
    let ids = [
        first.answer().await,
        second.answer().await,
        dog.ask(same(json!({"id": "3", "a": 1, "b": [2]}))).answer().await,
    ];
    assert_eq!(ids, ["1", "2", "3"].map(|id| merged(resolved(&sent), json!({"id": id}))));

    let (_, other) =
        dog.round_trip(&mut peer, same(json!({"a": 2, "b": [2]})), json!({"url": "https://cdn.example/2"})).await;
    assert_eq!(other["url"], "https://cdn.example/2");
    assert_eq!(dog.ask(same(json!({"a": 1, "b": [2]}))).answer().await["url"], resolved(&sent)["url"]);
}

#[tokio::test(start_paused = true)]
async fn a_shared_trip_outlasts_the_caller_that_began_it() {
    let (_node, dog, mut peer) = Net::default().connected("", json!({})).await;
    let impatient = dog.ask(same(json!({"wrapper_deadline_ms": 1000})));
    let sent = peer.recv().await;
    let leaving = dog.ask(same(json!({})));
    let patient = dog.ask(same(json!({})));
    assert_eq!(impatient.reason().await, "client_deadline_exceeded");
    leaving.hang_up();
    peer.send(json!({"action": "fallback_native", "id": sent["id"], "reason": "discovery_in_progress"})).await;
    let again = peer.recv().await;
    peer.send(resolved(&again)).await;
    assert_eq!(patient.answer().await["action"], "resolved");
    assert_eq!(dog.ask(same(json!({}))).answer().await["action"], "resolved", "and its answer is cached");
}

#[tokio::test(start_paused = true)]
async fn without_those_layers_each_request_makes_its_own_trip() {
    let (_node, dog, mut peer) = Net::default().connected("layers.request = 'reconnect'", json!({})).await;
    dog.round_trip(&mut peer, same(json!({})), json!({})).await;
    let _calls = (dog.ask(same(json!({}))), dog.ask(same(json!({}))));
    assert_ne!(peer.recv().await["id"], peer.recv().await["id"]);
}

#[tokio::test(start_paused = true)]
async fn entries_belong_to_their_upstream_and_are_served_while_it_is_down() {
    let net = Net::default();
    let (node, dog, mut peer) = net.connected("upstream.urls = ['net://a', 'net://b']", json!({})).await;
    dog.round_trip(&mut peer, same(json!({})), json!({"engine": "a"})).await;
    drop((node, peer));
    sleep(ms(1000)).await;
    assert_eq!(dog.ask(same(json!({}))).answer().await["engine"], "a");

    let mut other = net.script("b").await.greet(json!({})).await;
    other.idle(ms(1)).await;
    assert_eq!(dog.round_trip(&mut other, same(json!({})), json!({"engine": "b"})).await.1["engine"], "b");
}

#[tokio::test(start_paused = true)]
async fn a_failure_of_the_original_evicts_every_answer_for_that_url() {
    let (_node, dog, mut peer) = Net::default().connected("", json!({})).await;
    for _ in 0..2 {
        for player in ["avpro", "unity"] {
            dog.round_trip(&mut peer, same(json!({"player": player})), json!({})).await;
        }
        let notice = Message::parse(same(json!({"action": "wrapper_og_failed"})).to_string());
        assert_eq!(dog.dispatcher.answer(notice).await, None);
    }
}

#[tokio::test(start_paused = true)]
async fn an_outside_layer_that_changes_a_request_changes_what_it_shares() {
    let cap = |mut request: Request, inner: Resolver| {
        request.message_mut().set("maxHeight", 720);
        inner.handle(request)
    };
    let layer = layer_fn(move |inner: Resolver| inner.wrap(cap));
    let register = |registry: &mut Registry| registry.request_layer("cap", "", move |_: NoOptions, _| Ok(layer));
    let net = Net::default();
    let _node = net.node("a", "layers.node = []").await;
    let dog = net.watchdog_with("layers.request = ['coalesce', 'cap', 'cache', 'reconnect']", register).await;
    for height in [1080, 2160] {
        assert_eq!(dog.ask(same(json!({"maxHeight": height}))).answer().await["action"], "resolved");
    }
    assert_eq!(lock(&net.engine.jobs).len(), 1);
}

/// Keeps nothing, and notes the seconds for which it was asked to.
#[derive(Clone, Default)]
struct Lifetimes(Arc<Mutex<Option<u64>>>);

#[async_trait]
impl Cache for Lifetimes {
    async fn get(&self, _: &str) -> Option<Arc<str>> {
        None
    }

    async fn put(&self, _: &str, _: Arc<str>, expires: SystemTime) {
        *lock(&self.0) = Some(expires.duration_since(SystemTime::now()).unwrap().as_secs());
    }

    async fn remove(&self, _: &str) {}
}

#[tokio::test(start_paused = true)]
async fn an_answer_is_kept_for_as_long_as_it_will_play() {
    let net = Net::default();
    let lifetimes = Lifetimes::default();
    let mut node = net.script("a").await;
    let cache = lifetimes.clone();
    let register = |registry: &mut Registry| registry.cache("spy", "", move |_: NoOptions, _| Ok(cache.clone()));
    let dog = net.watchdog_with("cache.resolves = 'spy'", register).await;
    let mut peer = node.greet(json!({})).await;
    let east = jiff::tz::TimeZone::fixed(jiff::tz::offset(2));
    let after = |seconds: u64| {
        (jiff::Timestamp::now() + ms(seconds * 1000)).to_zoned(east.clone()).strftime("%FT%T.1234567%:z").to_string()
    };
    for (answer, minutes) in [
        (json!({}), Some(5)),
        (json!({"expires_at": after(630)}), Some(10)),
        (json!({"expires_at": after(86_400)}), Some(360)),
        (json!({"expires_at": after(86_400), "url": "https://cdn.example/?a=1&ip=203.0.113.7"}), Some(10)),
        (json!({"expires_at": after(86_400), "url": "https://cdn.example/?skip=1"}), Some(360)),
        (json!({"expires_at": after(20)}), None),
        (json!({"expires_at": "soon"}), None),
        (json!({"action": "fallback_native"}), None),
    ] {
        dog.round_trip(&mut peer, json!({}), answer.clone()).await;
        assert_eq!(lock(&lifetimes.0).take().map(|seconds| (seconds + 15) / 60), minutes, "{answer}");
    }
}

/// A cache that nodes share, on which a write can be made to land late.
#[derive(Clone, Default)]
struct Remote {
    entries: Arc<Mutex<BTreeMap<String, Arc<str>>>>,
    write_delay_ms: u64,
}

#[async_trait]
impl Cache for Remote {
    async fn get(&self, key: &str) -> Option<Arc<str>> {
        lock(&self.entries).get(key).cloned()
    }

    async fn put(&self, key: &str, value: Arc<str>, _: SystemTime) {
        sleep(ms(self.write_delay_ms)).await;
        lock(&self.entries).insert(key.into(), value);
    }

    async fn remove(&self, key: &str) {
        lock(&self.entries).remove(key);
    }

    fn is_shared(&self) -> bool {
        true
    }
}

#[tokio::test(start_paused = true)]
async fn one_nodes_write_does_not_undo_anothers_eviction() {
    let prompt = Remote::default();
    let late = Remote { write_delay_ms: 100, ..prompt.clone() };
    let [prompt, late] = [prompt, late].map(|cache| ResolveCache::new(vec![Arc::new(cache)], true, None, Weak::new()));
    let asked = |height| Request::new(Message::parse(request(same(json!({"maxHeight": height}))).to_string()).unwrap());
    let answer = Message::new("resolved").with("url", "https://cdn.example/dead").into();
    prompt.put(&asked(720), &answer).await.unwrap();
    assert!(late.get(&asked(720)).await.is_some());

    let other = asked(360);
    tokio::join!(biased; late.put(&other, &answer), prompt.evict("https://cdn.example/dead"));
    assert!(late.get(&asked(720)).await.is_none());
}
