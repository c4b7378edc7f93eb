//! How a node offers a job to its engines, and what it makes of their outcome.

use crate::harness::*;
use meshdog::video::{Job, Media, Outcome};
use meshdog::{Engine, Message, NoOptions, Registry, async_trait, lock};
use serde_json::json;
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// Goes by the URL's path, and has one slot.
#[derive(Clone)]
struct First;

#[async_trait]
impl Engine for First {
    fn concurrency(&self) -> usize {
        1
    }

    fn head_start(&self) -> Option<Duration> {
        Some(ms(500))
    }

    async fn resolve(&self, job: &Job) -> Outcome {
        let mut media = Media { url: "https://first.example/".into(), ..Media::default() };
        let now = jiff::Timestamp::now();
        match job.url.path() {
            "/slow" => sleep(ms(3000)).await,
            "/advert" => media.available_at = Some(now + ms(5000)),
            "/premiere" => media.available_at = Some(now + ms(3_600_000)),
            "/volatile" => media.expires_at = Some(now + ms(20_000)),
            "/huge" => media.extra = Message::default().with("json", "x".repeat(5 << 20)),
            _ => {}
        }
        media.into()
    }
}

async fn watchdog(net: &Net) -> Watchdog {
    let register = |registry: &mut Registry| registry.engine("first", "", |_: NoOptions, _| Ok(First));
    net.watchdog_with("upstream.urls = 'embedded:'\nnode.engines = ['first', 'test']", register).await
}

fn page(path: &str) -> serde_json::Value {
    json!({"url": format!("https://video.example{path}")})
}

#[tokio::test(start_paused = true)]
async fn a_slow_site_is_not_waited_for_twice() {
    let net = Net::default();
    let dog = watchdog(&net).await;
    for (name, path, engine, wait) in [
        ("the first is quick", "/quick", "first", 0),
        ("the second overtakes it", "/slow?wait=1000", "test", 1500),
        ("the first ends sooner all the same", "/slow?wait=9000", "first", 3000),
        ("a refusal waits for the other", "/slow?refuse", "first", 3000),
    ] {
        let start = Instant::now();
        assert_eq!(dog.ask(page(path)).answer().await["engine"], engine, "{name}");
        assert_eq!(start.elapsed(), ms(wait), "{name}");
    }
    assert_eq!(lock(&net.engine.jobs).len(), 3);
}

#[tokio::test(start_paused = true)]
async fn an_answer_is_held_until_its_url_works_without_holding_the_engine() {
    let dog = watchdog(&Net::default()).await;
    let start = Instant::now();
    let first = dog.ask(page("/advert"));
    sleep(ms(1000)).await;
    let second = dog.ask(page("/advert"));
    assert_eq!(dog.ask(page("/quick")).answer().await["engine"], "first");
    assert_eq!(dog.ask(page("/premiere")).reason().await, "all_configs_failed");
    assert_eq!(start.elapsed(), ms(1000));
    assert_eq!(second.answer().await["engine"], "first");
    assert!(start.elapsed() > ms(4500), "a caller that shares the trip is held too");
    assert_eq!(first.answer().await["engine"], "first");
}

#[tokio::test(start_paused = true)]
async fn a_v1_request_does_not_have_a_short_lived_answer_cached() {
    let dog = watchdog(&Net::default()).await;
    for path in ["/volatile", "/quick"].repeat(2) {
        dog.ask(page(path)).answer().await;
    }
    assert_eq!(dog.status().counts.cached, 1);
}

#[tokio::test(start_paused = true)]
async fn an_answer_over_the_limit_is_refused_at_once() {
    let dog = watchdog(&Net::default()).await;
    assert_eq!(dog.ask(page("/huge")).answer().await["public_message"], "The answer is over 4 MiB.");
}
