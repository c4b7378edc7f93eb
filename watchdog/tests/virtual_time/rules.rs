//! Rules, and the routes that they choose.

use crate::harness::*;
use meshdog::route::Routes;
use meshdog::tower::layer::layer_fn;
use meshdog::{Message, NoOptions, Registry, Request, Resolver, lock};
use serde_json::{Value, json};

const AT_HOME: &str = "upstream.urls = 'embedded:'\n";

fn url(url: &str) -> Value {
    json!({"url": url})
}

#[tokio::test(start_paused = true)]
async fn no_spelling_of_a_blocked_host_reaches_a_site() {
    let net = Net::default();
    let dog =
        net.watchdog(&format!("{AT_HOME}[[rules]]\nhost = ['Ads.Example', 'bücher.example']\nblock = true")).await;
    for (name, page) in [
        ("plain", "https://ads.example/a"),
        ("a name under it", "https://www.ads.example:8443/a"),
        ("capitals and a closing dot", "HTTPS://ADS.EXAMPLE./a"),
        ("escaped", "https://%61ds.example/a"),
        ("behind a user name", "https://video.example@ads.example/a"),
        ("no scheme", "ads.example/a"),
        ("no scheme, with a port", "ads.example:80/a"),
        ("punycode", "https://xn--bcher-kva.example/a"),
    ] {
        assert_eq!(dog.ask(url(page)).reason().await, "blocked", "{name}");
    }
    assert!(lock(&net.engine.jobs).is_empty());
    for page in ["https://goodads.example/", "https://ads.example.video.example/", "https://video.example/ads.example"]
    {
        assert_eq!(dog.ask(url(page)).answer().await["action"], "resolved", "{page}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_first_rule_that_matches_applies() {
    let rules = r"
        [[rules]]
        host = 'video.example'
        url = '/free/'
        [[rules]]
        url = '^https://short\.example/(\w+)'
        rewrite = 'https://video.example/$1'
        [[rules]]
        host = 'video.example'
        original = true";
    let dog = Net::default().watchdog(&format!("{AT_HOME}{rules}")).await;
    assert_eq!(dog.ask(url("https://video.example/free/a")).answer().await["url"], "https://cdn.example/free/a");
    assert_eq!(dog.ask(url("https://short.example/b?t=5")).answer().await["url"], "https://cdn.example/b?t=5");
    assert_eq!(dog.ask(url("https://video.example/paid/a")).reason().await, "original");
}

#[tokio::test(start_paused = true)]
async fn a_cap_never_raises_a_height() {
    let (_node, dog, mut peer) = Net::default().connected("[[rules]]\nmax_height = 720", json!({})).await;
    for (asked, sent) in [(json!(1080), 720), (json!(360), 360), (json!(0), 720), (Value::Null, 720)] {
        let (request, _) = dog.round_trip(&mut peer, json!({"maxHeight": asked}), json!({})).await;
        assert_eq!(request["maxHeight"], sent, "{asked}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_rule_can_pass_the_caches_of_both_ends() {
    let net = Net::default();
    let _node = net.node("a", "").await;
    let dog = net.watchdog("[[rules]]\nurl = 'random'\ncache = false").await;
    for page in ["https://video.example/random", "https://video.example/fixed"].repeat(3) {
        assert_eq!(dog.ask(url(page)).answer().await["action"], "resolved");
    }
    assert_eq!(lock(&net.engine.jobs).len(), 3 + 1);
}

#[tokio::test(start_paused = true)]
async fn the_failure_of_a_rewritten_url_evicts_its_answer() {
    let net = Net::default();
    let dog = net.watchdog(&format!("{AT_HOME}[[rules]]\nurl = 'short'\nrewrite = 'video'")).await;
    let page = "https://short.example/a";
    dog.ask(url(page)).answer().await;
    dog.dispatcher.answer(Ok(Message::new("wrapper_og_failed").with("url", page))).await;
    dog.ask(url(page)).answer().await;
    assert_eq!(*lock(&net.engine.jobs), ["https://video.example/a"; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_route_has_its_own_link_redial_and_cache_entries() {
    let net = Net::default();
    let mut routed = net.script("b").await;
    let (_node, dog, mut usual) = net.connected("[[rules]]\nurl = '/b/'\nupstream = 'net://b'", json!({})).await;
    assert!(net.dials("b").is_empty(), "it is not dialled before it is needed");

    let page = url("https://video.example/b/1");
    let call = dog.ask(page.clone());
    routed.greet(json!({})).await.recv().await;
    let mut second_link = routed.greet(json!({})).await;
    let resent = second_link.recv().await;
    second_link.send(resolved(&resent)).await;
    assert_eq!(call.answer().await["url"], "https://cdn.example/b/1");

    dog.resolves_through(&mut usual).await;
    assert_eq!(dog.ask(page).answer().await["url"], "https://cdn.example/b/1");
    assert_eq!(dog.status().counts.cached, 1);
    assert_eq!(dog.status().link.unwrap().url.to_string(), "net://a");
}

#[tokio::test(start_paused = true)]
async fn a_layer_can_choose_among_the_routes() {
    let net = Net::default();
    let register = |registry: &mut Registry| {
        registry.request_layer("home", "", |_: NoOptions, context| {
            let home = context.get::<Routes>().unwrap().to(&["embedded:".parse()?]).cloned();
            Ok(layer_fn(move |inner: Resolver| {
                let home = home.clone();
                inner.wrap(move |mut request: Request, inner| {
                    request.route = home.clone();
                    inner.handle(request)
                })
            }))
        });
    };
    let _node = net.node("a", "[[rules]]\nblock = true").await;
    let config = "upstream.urls = ['net://a', 'embedded:']\nlayers.request = ['home', 'cache', 'reconnect']";
    let dog = net.watchdog_with(config, register).await;
    for _ in 0..2 {
        assert_eq!(dog.ask(url("https://video.example/")).answer().await["action"], "resolved");
    }
    assert_eq!(lock(&net.engine.jobs).len(), 1, "it keeps its cache");
}

#[tokio::test(start_paused = true)]
async fn a_node_applies_its_rules_too() {
    let net = Net::default();
    let rules = "[[rules]]\nhost = 'ads.example'\nblock = true\n[[rules]]\nurl = 'short'\nrewrite = 'video'";
    let _node = net.node("a", rules).await;
    let dog = net.watchdog("upstream.urls = ['net://a', 'embedded:']").await;
    assert_eq!(dog.ask(url("https://ads.example/")).reason().await, "blocked");
    assert_eq!(dog.ask(url("https://short.example/a")).answer().await["url"], "https://cdn.example/a");
}

#[tokio::test(start_paused = true)]
async fn only_a_failure_that_may_be_the_nodes_own_is_tried_at_home() {
    let (_node, dog, mut peer) = Net::default().connected("upstream.urls = ['net://a', 'embedded:']", json!({})).await;
    for (reason, action) in [
        ("all_configs_failed", "resolved"),
        ("node_busy", "resolved"),
        ("address_bound", "resolved"),
        ("headers_required", "resolved"),
        ("extractor_unsupported", "fallback_native"),
        ("unity_unsupported_format", "fallback_native"),
    ] {
        let refusal = json!({"action": "fallback_native", "reason": reason});
        assert_eq!(dog.round_trip(&mut peer, json!({}), refusal).await.1["action"], action, "{reason}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_for_json_never_leaves_the_machine() {
    let wants_json = json!({"ytdlp_args": ["-J"]});
    let (_node, dog, mut peer) = Net::default().connected("", json!({})).await;
    assert_eq!(dog.ask(wants_json.clone()).reason().await, "original");
    peer.idle(ms(100)).await;

    let (_node, dog, mut peer) = Net::default().connected("upstream.urls = ['net://a', 'embedded:']", json!({})).await;
    assert_eq!(dog.ask(wants_json).answer().await["engine"], "test");
    peer.idle(ms(100)).await;
}
