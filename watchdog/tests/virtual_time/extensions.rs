//! Extensions and outside codecs, between the real watchdog and the real node.

use crate::harness::*;
use meshdog::{Codec, CodecFault, Extension, Layouts, Message, NoOptions, Registry, Result, Role, Session, lock};
use serde_json::json;
use std::sync::{Arc, Mutex};
use tokio::time::sleep;

const NONE: &str = "protocol.extensions = []";

#[tokio::test(start_paused = true)]
async fn the_engine_stops_when_the_last_caller_leaves_if_both_ends_agree() {
    for (node_config, dog_config, still_running) in [("", "", 0), (NONE, "", 1), ("", NONE, 1)] {
        let net = Net::default();
        let _node = net.node("a", node_config).await;
        let dog = net.watchdog(dog_config).await;
        let slow = json!({"url": "https://video.example/?wait=9000"});
        for (call, running) in [(dog.ask(slow.clone()), 1), (dog.ask(slow), still_running)] {
            sleep(ms(10)).await;
            call.hang_up();
            sleep(ms(10)).await;
            assert_eq!(net.engine.running(), running);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn fields_without_a_slot_cross_a_binary_format_if_both_ends_agree() {
    let reordered = "protocol.extensions = ['extra_fields', 'resolve_cancel']\nupstream.accept_formats = 'cbor'";
    for (node_config, dog_config, crosses) in
        [("", "", true), ("", reordered, true), (NONE, "", false), ("", NONE, false)]
    {
        let net = Net::default();
        let _node = net.node("a", node_config).await;
        let dog = net.watchdog(dog_config).await;
        let answer = dog.ask(json!({"protocol_version": 3})).answer().await;
        assert_eq!((answer["title"] == "A title", answer.get("extra_fields")), (crosses, None), "{answer}");
    }
}

/// Adds to both greetings and a new action, and writes down what the watchdog's end sees.
#[derive(Clone)]
struct Motto(Arc<Mutex<Vec<String>>>);

impl Extension for Motto {
    fn hello(&self, hello: &mut Message) {
        hello.set("language", "la");
    }

    fn welcome(&self, welcome: &mut Message) {
        welcome.set("motto", "festina");
    }

    fn layouts(&self, layouts: &mut Layouts) -> Result<()> {
        layouts.add("echo", &["text"])
    }

    fn started(&mut self, session: &mut Session, hello: &Message, welcome: &Message) {
        match session.role() {
            Role::Node => {
                assert!(session.send(Message::new("echo").with("text", hello.str("language"))))
            }
            Role::Watchdog => lock(&self.0).push(format!("{} {}", welcome.action(), welcome.str("motto").unwrap())),
        }
    }

    fn incoming(&mut self, _: &mut Session, message: Message) -> Option<Message> {
        lock(&self.0).extend(message.str("text").map(Into::into));
        Some(message)
    }
}

#[tokio::test(start_paused = true)]
async fn an_extension_works_after_a_cached_welcome_and_changes_the_hash() {
    let net = Net::default();
    let seen = Motto(Arc::default());
    let register = |motto: Motto| {
        move |registry: &mut Registry| registry.extension("motto", "", move |_: NoOptions, _| Ok(motto.clone()))
    };
    let dog = net.watchdog_with("protocol.extensions = 'motto'", register(seen.clone())).await;
    for config in [NONE, "protocol.extensions = 'motto'", "protocol.extensions = 'motto'"] {
        let node = net.node_with("a", config, register(seen.clone())).await;
        sleep(ms(1)).await;
        assert_eq!(dog.ask(json!({})).answer().await["action"], "resolved");
        node.drain().await;
    }
    assert_eq!(*lock(&seen.0), ["welcome festina", "la", "welcome_cached festina", "la"]);
}

#[tokio::test(start_paused = true)]
async fn config_alone_gives_a_new_action_its_layout() {
    let config = "protocol.layouts.progress = ['id', 'percent']";
    let (_node, dog, mut peer) = Net::default().connected(config, json!({"negotiated_format": "msgpack"})).await;
    sleep(ms(1)).await;
    let mut tap = dog.dispatcher.context().monitor.tap();
    peer.send_msgpack(json!(["progress", "a", 40])).await;
    let seen = tap.recv().await.unwrap();
    assert_eq!(seen.message.as_ref().unwrap().as_json(), r#"{"action":"progress","id":"a","percent":40}"#);
}

struct Faulty {
    can_encode: bool,
}

impl Codec for Faulty {
    fn encode(&self, _: &Message, _: &Layouts) -> Result<Vec<u8>> {
        self.can_encode.then(Vec::new).ok_or_else(|| CodecFault("it trapped".into()).into())
    }

    fn decode(&self, _: &[u8], _: &Layouts) -> Result<Message> {
        Err(CodecFault("it trapped".into()).into())
    }
}

#[tokio::test(start_paused = true)]
async fn a_codec_that_fails_costs_the_link_its_format_and_no_caller_its_answer() {
    for (can_encode, dials) in [(false, 1), (true, 2)] {
        let net = Net::default();
        let register =
            |registry: &mut Registry| registry.codec("faulty", "", move |_: NoOptions, _| Ok(Faulty { can_encode }));
        let _node = net.node_with("a", "", register).await;
        let dog = net.watchdog_with("upstream.accept_formats = ['faulty', 'msgpack']", register).await;
        for _ in 0..2 {
            assert_eq!(dog.ask(json!({})).answer().await["action"], "resolved");
        }
        assert_eq!(net.dials("a").len(), dials);
    }
}
