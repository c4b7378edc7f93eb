//! Actions that a plugin adds, and tower's own layers.

use crate::harness::*;
use futures_util::future::join_all;
use meshdog::tower::limit::ConcurrencyLimitLayer;
use meshdog::tower::load_shed::LoadShedLayer;
use meshdog::{
    Action, Answer, Dispatcher, Field, Layouts, Message, NoOptions, Registry, Request, Result, async_trait, lock,
};
use serde_json::{Value, json};

const URLS: Field<Vec<String>> = Field::new("urls");
const ON: &str = "protocol.actions = 'many'\n";

/// Resolves several URLs in one request.
struct Many;

#[async_trait]
impl Action for Many {
    fn answers(&self) -> &'static [&'static str] {
        &["many_resolved"]
    }

    fn cost(&self, request: &Message) -> u32 {
        URLS.get(request).map_or(1, |urls| urls.len() as u32)
    }

    fn layouts(&self, layouts: &mut Layouts) -> Result<()> {
        layouts.add("many_resolved", &["id", "urls"])
    }

    async fn serve(&self, request: Request, dispatcher: &Dispatcher) -> Result<Answer> {
        let urls = URLS.read(request.message())?.ok_or(URLS.invalid())?;
        let each = urls.iter().map(|url| dispatcher.call(request.child(Message::new("resolve").with("url", url))));
        let answers = join_all(each).await;
        let urls = answers.iter().map(|answer| answer.message.str("url").or(answer.reason()).unwrap().into());
        Ok(Message::new("many_resolved").and(URLS, &urls.collect()).into())
    }
}

fn register(registry: &mut Registry) {
    registry.action("many", "", |_: NoOptions, _| Ok(Many));
}

fn many(pages: &[&str]) -> Value {
    json!({"action": "many", "urls": Vec::from_iter(pages.iter().map(|page| format!("https://video.example/{page}")))})
}

#[tokio::test(start_paused = true)]
async fn an_action_crosses_the_link_and_meets_the_nodes_rules_cache_and_limits() {
    let net = Net::default();
    let config = format!("{ON}node.limits.resolves_per_minute_per_client = 5\n[[rules]]\nurl = 'ad$'\nblock = true");
    let _node = net.node_with("a", &config, register).await;
    let dog = net.watchdog_with(ON, register).await;

    let urls = ["https://cdn.example/1", "https://cdn.example/1", "blocked"];
    let answer = json!({"action": "many_resolved", "id": "caller", "urls": urls});
    assert_eq!(dog.ask(many(&["1", "1", "ad"])).answer().await, answer);
    assert_eq!(lock(&net.engine.jobs).len(), 1);
    assert_eq!(dog.ask(many(&["2", "3", "4"])).reason().await, "rate_limited", "three and three are over five");
    assert_eq!(dog.ask(json!({})).answer().await["action"], "resolved", "the pause is for that action alone");
}

#[tokio::test(start_paused = true)]
async fn an_action_works_on_the_embedded_node_and_keeps_the_promises() {
    let dog = Net::default().watchdog_with(&format!("{ON}upstream.urls = 'embedded:'"), register).await;
    assert_eq!(dog.ask(many(&["1"])).answer().await["urls"], json!(["https://cdn.example/1"]));
    assert_eq!(dog.ask(many(&["1?wait=60000"])).reason().await, "client_deadline_exceeded");
    let refusal = dog.ask(json!({"action": "many", "urls": 7})).answer().await;
    assert_eq!(refusal["public_message"], "The node did not accept a message: invalid_field `urls`.");
}

#[tokio::test(start_paused = true)]
async fn a_node_that_lacks_an_action_is_not_sent_it() {
    let net = Net::default();
    let mut node = net.script("a").await;
    let dog = net.watchdog_with(ON, register).await;
    let mut peer = node.greet(json!({})).await;
    assert_eq!(dog.ask(many(&["1"])).reason().await, "unsupported_action");
    peer.idle(ms(100)).await;
}

#[tokio::test(start_paused = true)]
async fn load_shed_sheds_when_the_layer_beneath_is_not_ready() {
    let register = |registry: &mut Registry| {
        registry.request_layer("shed", "", |_: NoOptions, _| Ok(LoadShedLayer::new()));
        registry.request_layer("limit", "", |_: NoOptions, _| Ok(ConcurrencyLimitLayer::new(1)));
    };
    let config = "upstream.urls = 'embedded:'\nlayers.request = ['shed', 'limit', 'reconnect']";
    let dog = Net::default().watchdog_with(config, register).await;
    let slow = dog.ask(json!({"url": "https://video.example/?wait=1000"}));
    assert_eq!(dog.ask(json!({})).reason().await, "internal_error");
    assert_eq!(slow.answer().await["action"], "resolved");
    assert_eq!(dog.ask(json!({})).answer().await["action"], "resolved");
}
