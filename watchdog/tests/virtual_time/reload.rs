//! What a new config changes in a running watchdog or node, and what it keeps.

use crate::harness::*;
use meshdog::video::{Job, Outcome};
use meshdog::{Companion, Dispatcher, Engine, Registry, Result, async_trait, lock};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use tokio::time::sleep;

/// An engine and a companion that note each start and stop, with their option `label`.
#[derive(Clone, Default)]
struct Lifecycle {
    events: Arc<Mutex<Vec<String>>>,
    label: String,
    engine: TestEngine,
}

impl Lifecycle {
    fn register(&self, registry: &mut Registry) {
        let this = self.clone();
        let build = move |options: BTreeMap<String, String>, _: &_| {
            Ok(Self { label: options["label"].clone(), ..this.clone() })
        };
        registry.engine("warm", "", build.clone());
        registry.companion("beside", "", build);
    }

    fn note(&self, event: &str) {
        lock(&self.events).push(format!("{event} {}", self.label));
    }

    async fn take(&self) -> Vec<String> {
        sleep(ms(10)).await;
        std::mem::take(&mut lock(&self.events))
    }
}

#[async_trait]
impl Engine for Lifecycle {
    async fn resolve(&self, job: &Job) -> Outcome {
        self.engine.resolve(job).await
    }

    fn start(&self) {
        self.note("start");
    }

    async fn stop(&self) {
        self.note("stop");
    }
}

#[async_trait]
impl Companion for Lifecycle {
    async fn run(&self, dispatcher: Dispatcher) -> Result<()> {
        self.note("run");
        dispatcher.context().shutdown.cancelled().await;
        self.note("end");
        Ok(())
    }
}

fn slow() -> Value {
    json!({"url": "https://video.example/?wait=5000"})
}

#[tokio::test(start_paused = true)]
async fn a_change_of_layers_or_rules_keeps_the_link_and_the_cache() {
    let net = Net::default();
    let _node = net.node("a", "layers.node = []").await;
    let dog = net.watchdog("").await;
    let call = dog.ask(slow());
    sleep(ms(100)).await;
    let changed = "layers.request = ['cache', 'reconnect']\n[[rules]]\nhost = 'ads.example'\nblock = true";
    assert!(dog.reload(changed).unwrap().is_empty());
    assert_eq!(dog.ask(json!({"url": "https://ads.example/"})).reason().await, "blocked");
    assert_eq!(call.answer().await["action"], "resolved");
    assert_eq!(dog.ask(slow()).answer().await["action"], "resolved");
    assert_eq!((net.dials("a").len(), lock(&net.engine.jobs).len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn the_old_link_closes_once_its_callers_are_answered() {
    let net = Net::default();
    let old = net.node("a", "").await;
    let _new = net.node("b", "").await;
    let dog = net.watchdog("").await;
    let call = dog.ask(slow());
    sleep(ms(100)).await;
    dog.reload("upstream.urls = 'net://b'").unwrap();
    assert_eq!(dog.ask(json!({})).answer().await["action"], "resolved");
    assert_eq!(dog.status().link.unwrap().url.to_string(), "net://b");
    assert_eq!(call.answer().await["action"], "resolved");
    sleep(ms(1000)).await;
    let status = old.context.monitor.status();
    assert_eq!((status.counts.resolved, status.links_open), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_mistake_changes_nothing_and_a_fixed_key_is_named() {
    let dog = Net::default().watchdog("upstream.urls = 'embedded:'").await;
    let error = dog.reload("upstream.urls = 'embedded:'\nlayers.link = 'zip'\n[[rules]]\nblock = true").unwrap_err();
    assert!(error.to_string().contains("layers.link: unknown link layer `zip`"), "{error}");
    assert_eq!(dog.ask(json!({})).answer().await["action"], "resolved");
    let fixed = dog.reload("upstream.urls = 'embedded:'\npipe.path = 'other'\nplugins.memory.max_mib = 2").unwrap();
    assert_eq!(fixed, ["pipe.path", "plugins.memory"]);
}

#[tokio::test(start_paused = true)]
async fn an_engine_and_its_answers_last_until_its_options_change() {
    let plugins = Lifecycle::default();
    let config = |label, more| {
        format!("upstream.urls = 'embedded:'\nnode.engines = 'warm'\nplugins.warm.label = '{label}'\n{more}")
    };
    let dog = Net::default().watchdog_with(&config("one", ""), |registry| plugins.register(registry)).await;
    let page = json!({"url": "https://video.example/"});
    dog.ask(page.clone()).answer().await;
    assert_eq!(plugins.take().await, ["start one"]);

    dog.reload(&config("one", "upstream.accept_formats = 'cbor'\nprotocol.features = 'x'")).unwrap();
    dog.ask(page.clone()).answer().await;
    assert!(plugins.take().await.is_empty());
    assert_eq!(lock(&plugins.engine.jobs).len(), 1);

    let call = dog.ask(slow());
    sleep(ms(100)).await;
    dog.reload(&config("two", "")).unwrap();
    assert_eq!(plugins.take().await, ["start two"], "the old engine has a job");
    assert_eq!(call.answer().await["action"], "resolved");
    assert_eq!(plugins.take().await, ["stop one"]);
    dog.ask(page).answer().await;
    assert_eq!(lock(&plugins.engine.jobs).len(), 3, "what the old options gave is not served");
    dog.running.stop().await;
    assert_eq!(plugins.take().await, ["stop two"]);
}

#[tokio::test(start_paused = true)]
async fn a_nodes_companion_is_replaced_only_when_its_options_change() {
    let net = Net::default();
    let plugins = Lifecycle::default();
    let config = |label| format!("companions = 'beside'\nplugins.beside.label = '{label}'");
    let register = |registry: &mut Registry| plugins.register(registry);
    let node = net.node_with("a", &config("one"), register).await;
    assert_eq!(plugins.take().await, ["run one"]);
    for (toml, events) in
        [(config("one"), &[][..]), (config("two"), &["end one", "run two"]), ("".into(), &["end two"])]
    {
        node.reload(&net.node_setup("a", &toml, register)).unwrap();
        assert_eq!(plugins.take().await, events, "{toml}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_closes_only_the_link_whose_token_is_gone() {
    let net = Net::default();
    let node = net.node("a", "node.tokens = ['kept', 'withdrawn']").await;
    let mut kept = net.client(&[("authorization", "Bearer kept")]).await.unwrap();
    let mut withdrawn = net.client(&[("authorization", "Bearer withdrawn")]).await.unwrap();
    assert_eq!(kept.recv().await, withdrawn.recv().await);
    kept.send(request(slow())).await;
    sleep(ms(100)).await;

    let stricter = "node.tokens = ['kept', 'new']\nnode.limits.resolves_per_minute_per_client = 1";
    node.reload(&net.node_setup("a", stricter, |_| {})).unwrap();
    assert_eq!(withdrawn.next().await, None);
    assert_eq!(kept.recv().await["action"], "resolved");
    for action in ["resolved", "rate_limited"] {
        kept.send(request(json!({}))).await;
        assert_eq!(kept.recv().await["action"], action, "the new limits hold on an old link");
    }
    assert!(net.client(&[("authorization", "Bearer new")]).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn a_node_that_changes_its_protocol_has_watchdogs_agree_again_and_fails_no_request() {
    let net = Net::default();
    let node = net.node("a", "").await;
    let dog = net.watchdog("").await;
    let call = dog.ask(slow());
    sleep(ms(100)).await;
    node.reload(&net.node_setup("a", "node.formats = 'json'", |_| {})).unwrap();
    assert_eq!(call.answer().await["action"], "resolved");
    assert_eq!(dog.ask(json!({})).answer().await["action"], "resolved");
    assert_eq!(dog.status().link.unwrap().format, "json");
}

#[tokio::test(start_paused = true)]
async fn no_reload_opens_a_listener_to_strangers() {
    let net = Net::default();
    let node = net.node("a", "node.tokens = 'sesame'").await;
    let local = setup("node.listen = 'ws://127.0.0.1:0/'", |registry| net.register(registry));
    assert!(node.reload(&local).unwrap_err().to_string().contains("net://a can be reached from other machines"));
    assert!(net.client(&[]).await.is_err());
}
