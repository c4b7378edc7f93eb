//! The promise under faults: every caller gets exactly one answer, its own, before its deadline.
//!
//! Each seed builds a watchdog and up to three nodes, and runs them through a storm and then a calm. Rules send
//! some videos down routes of their own, and the storm brings reloads of the watchdog and of nodes.
//! `SIMULATION_SEEDS=0..100000` picks the seeds.

mod faults;

use crate::harness::*;
use fastrand::Rng;
use faults::{Version, Weather};
use meshdog::compose::NodeStack;
use meshdog::tower::layer::layer_fn;
use meshdog::{NoOptions, Registry, Request, Resolver, lock};
use serde_json::{Value, json};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, Weak};
use tokio::runtime::{Builder, Handle};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

const STORM_MS: u64 = 60_000;
/// After the callers have gone, the storm goes on for this long.
const AFTERMATH_MS: u64 = 150_000;
/// Longer than any stall, heartbeat, backoff and pause put together.
const RECOVERY_MS: u64 = 400_000;
/// The most that a storm has.
const RELOADS: usize = 4;
const CALM_MS: u64 = 300_000;

#[test]
fn no_caller_is_lost_crossed_or_kept_waiting() {
    let seeds = std::env::var("SIMULATION_SEEDS").unwrap_or("0..300".into());
    let (first, end) = seeds.split_once("..").expect("SIMULATION_SEEDS is FIRST..END");
    let mut outcomes = std::collections::BTreeMap::<String, u64>::new();
    for seed in first.parse().unwrap()..end.parse::<u64>().unwrap() {
        let story = catch_unwind(AssertUnwindSafe(|| run(seed)));
        for (_, outcome) in story.unwrap_or_else(|_| panic!("SIMULATION_SEEDS={seed}..{} fails", seed + 1)) {
            *outcomes.entry(outcome).or_default() += 1;
        }
    }
    println!("{outcomes:#?}");
}

#[test]
fn a_seed_always_tells_the_same_story() {
    for seed in 0..10 {
        assert_eq!(run(seed), run(seed));
    }
}

/// When each caller was answered, and how.
type Story = Vec<(u128, String)>;

fn run(seed: u64) -> Story {
    fastrand::seed(seed);
    Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(simulate(Rng::with_seed(seed)))
}

async fn simulate(mut random: Rng) -> Story {
    let net = Net::default();
    let requests = Requests::default();
    let hosts = &["a", "b", "c"][..random.usize(1..=3)];
    let weather = Weather::new(net.clone(), random.fork());
    let mut nodes = Vec::new();
    for host in hosts {
        let version = *random.choice(&[Version::V1, Version::V2, Version::V3, Version::V3_1, Version::V3_1]).unwrap();
        let sends_binary_control = random.bool();
        let mut setup = || {
            net.node_setup(host, &node_config(&mut random), |registry| {
                weather.register_node(registry, host, version, sends_binary_control);
                requests.register(registry);
            })
        };
        nodes.push((NodeStack::compose(&setup()).unwrap().start().await.unwrap(), setup()));
    }
    let register = |registry: &mut Registry| {
        weather.register_transport(registry);
        requests.register(registry);
    };
    let last_config = watchdog_config(&mut random, hosts);
    let dog = net.watchdog_with(&(last_config.clone() + &rules(&mut random, hosts)), register).await;
    let dials = || hosts.iter().map(|host| weather.dials(host)).max().unwrap();

    let mut for_reloads = random.fork();
    let reloads = async {
        for _ in 0..for_reloads.usize(..=RELOADS) {
            sleep(ms(for_reloads.u64(..STORM_MS / RELOADS as u64))).await;
            let config =
                if for_reloads.bool() { last_config.clone() } else { watchdog_config(&mut for_reloads, hosts) };
            match nodes.get(for_reloads.usize(..2 * nodes.len())) {
                Some((node, other_setup)) => node.reload(other_setup).unwrap(),
                None => dog.reload(&(config + &rules(&mut for_reloads, hosts))).unwrap(),
            };
        }
    };
    let (story, ()) = tokio::join!(biased; storm(&dog, &mut random), reloads);
    // Without its rules, the watchdog lets go of every other route.
    dog.reload(&last_config).unwrap();
    assert!(
        dials() <= 20 + story.len() + (STORM_MS as usize + 90_000) / 250,
        "callers cause one dial in 250 ms at most"
    );
    let before = dials();
    sleep(ms(AFTERMATH_MS)).await;
    assert!(dials() - before <= 60, "{} dials with no caller is a reconnect storm", dials() - before);

    weather.clear();
    sleep(ms(RECOVERY_MS)).await;
    assert_eq!(dog.status().link.expect("the link is back").url.to_string(), "net://a", "on the preferred node");
    assert_eq!(dog.ask(json!({})).answer().await["action"], "resolved", "service resumes");
    let before = dials();
    let frames = weather.frames();
    sleep(ms(CALM_MS)).await;
    assert_eq!(dials(), before, "a healthy link is kept");
    assert!(weather.frames() - frames <= 2 * (1 + CALM_MS as usize / 20_000), "only the heartbeat is heard");

    assert_eq!((requests.alive(), net.engine.running()), (0, 0), "no table holds a request");
    let links: u64 = nodes.iter().map(|(node, _)| node.context.monitor.status().links_open).sum();
    assert_eq!((dog.status().links_open, links), (1, 1), "no other link is open");
    drop(dog.dispatcher);
    dog.running.stop().await;
    futures_util::future::join_all(nodes.iter().map(|(node, _)| node.drain())).await;
    sleep(ms(5000)).await;
    assert_eq!(Handle::current().metrics().num_alive_tasks(), 0, "no task is left");
    story
}

async fn storm(dog: &Watchdog, random: &mut Rng) -> Story {
    let mut callers = JoinSet::new();
    let start = Instant::now();
    for caller in 0..random.usize(1..40) {
        let video = random.u64(..15);
        let wait = [0, 0, 40, 900, 6000, 20_000][video as usize % 6];
        let url =
            format!("https://video.example/{video}?wait={wait}&{}", ["log", "refuse", "", "", ""][video as usize % 5]);
        let allowed = *random.choice(&[None, None, Some(400), Some(3000), Some(27_000), Some(200_000)]).unwrap();
        let deadline = allowed.map_or(15_000, |allowed: u64| (allowed - (allowed / 2).min(500)).min(90_000));
        let patience = if random.u8(..5) == 0 { random.u64(..3000) } else { u64::from(u32::MAX) };
        // Callers may well pick the same id.
        let request = request(json!({"id": (caller % 7).to_string(), "url": url, "wrapper_deadline_ms": allowed}));
        let dispatcher = dog.dispatcher.clone();
        let arrival = random.u64(..STORM_MS / 500) * 500;
        callers.spawn(async move {
            sleep(ms(arrival)).await;
            let answer = timeout(ms(patience), dispatcher.answer(meshdog::Message::parse(request.to_string()))).await;
            assert!(start.elapsed() <= ms(arrival + deadline), "{request} was kept waiting");
            let outcome =
                answer.map_or("hung up".into(), |answer| check(&request, answer.expect("there is an answer")));
            (start.elapsed().as_millis(), outcome)
        });
    }
    callers.join_all().await
}

fn check(request: &Value, answer: meshdog::Message) -> String {
    let answer: Value = serde_json::from_str(answer.as_json()).unwrap();
    assert_eq!(answer["id"], request["id"], "the answer is the caller's own");
    if answer["action"] == "resolved" {
        assert_eq!(answer["url"], resolved(request)["url"], "the URL is the caller's own");
        return "resolved".into();
    }
    assert!(answer["action"] == "fallback_native" && answer["reason"] != "internal_error", "{answer}");
    answer["reason"].as_str().unwrap().into()
}

fn some_of<'a>(random: &mut Rng, names: &[&'a str], least: usize) -> Vec<&'a str> {
    let mut names = names.to_vec();
    random.shuffle(&mut names);
    names.truncate(random.usize(least..=names.len()));
    names
}

fn shared_config(random: &mut Rng, first_link_layers: &[&str]) -> String {
    let extensions = some_of(random, &["resolve_cancel", "extra_fields", "playback_feedback"], 0);
    let link = [first_link_layers, &some_of(random, &["logging", "compression"], 0)].concat();
    format!("protocol.extensions = {extensions:?}\nlayers.link = {link:?}\n")
}

fn node_config(random: &mut Rng) -> String {
    let rate = *random.choice(&[5, 300]).unwrap();
    shared_config(random, &["mischief"])
        + &format!(
            "layers.node = ['spy', 'deadline', 'coalesce', 'cache']\nnode.limits.resolves_per_minute_per_client = {rate}"
        )
}

fn watchdog_config(random: &mut Rng, hosts: &[&str]) -> String {
    let urls: Vec<_> = hosts.iter().map(|host| format!("net://{host}")).collect();
    let formats = some_of(random, &["msgpack", "cbor", "json"], 1);
    let interval = random.u8(20..60);
    shared_config(random, &[])
        + &format!(
            "upstream.urls = {urls:?}\nupstream.accept_formats = {formats:?}\nupstream.heartbeat.interval = '{interval}s'\n"
        )
        + "layers.request = ['spy', 'logging', 'deadline', 'cache', 'coalesce', 'retry', 'reconnect']\n"
}

fn rules(random: &mut Rng, hosts: &[&str]) -> String {
    let rule = |_| {
        let mut urls: Vec<_> = some_of(random, hosts, 1).iter().map(|host| format!("net://{host}")).collect();
        urls.extend(random.bool().then(|| "embedded:".into()));
        let effect = match random.u8(..6) {
            0 => "block = true".into(),
            1 => "cache = false".into(),
            _ => format!("upstream = {urls:?}"),
        };
        format!("[[rules]]\nurl = 'example/{}'\n{effect}\n", random.u8(..10))
    };
    (0..3).map(rule).collect()
}

/// Every request that either stack has seen. Whatever still holds one, or its key, keeps its entry here alive.
#[derive(Clone, Default)]
struct Requests(Arc<Mutex<Vec<Weak<str>>>>);

impl Requests {
    fn register(&self, registry: &mut Registry) {
        let requests = self.clone();
        let spy = move |inner: Resolver| {
            let requests = requests.clone();
            inner.wrap(move |request: Request, inner| {
                lock(&requests.0).push(Arc::downgrade(request.key()));
                inner.handle(request)
            })
        };
        registry.request_layer("spy", "", move |_: NoOptions, _| Ok(layer_fn(spy.clone())));
    }

    fn alive(&self) -> usize {
        lock(&self.0).iter().filter(|key| key.strong_count() > 0).count()
    }
}
