//! Counts for `status` and metrics, and the live view of the wire for `tap` and `probe`.

mod feed;
mod members;
pub mod recording;

pub use feed::Sighting;
pub use members::MemberCounts;
pub(crate) use members::MemberLink;
pub use prometheus_client::metrics::counter::Counter;
pub use prometheus_client::metrics::gauge::Gauge;

use crate::request::{Answer, Source};
use crate::route::{LinkInUse, LinkInfo};
use crate::sync::lock;
use feed::Feed;
use members::Members;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::broadcast;
use tokio::time::Instant;

/// The content type of [`Monitor::prometheus`].
pub const PROMETHEUS_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

const LATENCY_SAMPLES: usize = 1024;
const LATENCY_BUCKETS: [f64; 14] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];

/// Plugins' metrics by name, each with its help.
type Named<T> = Mutex<BTreeMap<&'static str, (&'static str, T)>>;

/// What a watchdog or node has done since it started.
pub struct Monitor {
    started: Instant,
    resolves: Mutex<(Counts, VecDeque<Duration>)>,
    resolve_seconds: Histogram,
    link: Mutex<LinkInUse>,
    links_opened: Counter,
    links_open: Gauge,
    plain_bytes: Counter,
    wire_bytes: Counter,
    counters: Named<Counter>,
    gauges: Named<Gauge>,
    pub(crate) members: Members,
    pub(crate) feed: Feed,
}

/// How many requests ended in each way. `cached` and `shared` are among `resolved` and `refused`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    /// Answered with a URL.
    pub resolved: u64,
    /// Answered with `fallback_native`.
    pub refused: u64,
    /// In a node, answered with `rate_limited` or `protocol_error`.
    pub turned_away: u64,
    /// Answered from the cache.
    pub cached: u64,
    /// Answered by another request's trip.
    pub shared: u64,
    /// The time that the resolved and the refused took.
    pub total_seconds: f64,
}

/// A [`Monitor`] at one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    /// Time since the start.
    pub uptime_seconds: u64,
    /// The link of a watchdog's usual route, while it has one.
    pub link: Option<LinkInfo>,
    /// Links since the start.
    pub links_opened: u64,
    /// Links that are open now.
    pub links_open: u64,
    /// Requests since the start.
    pub counts: Counts,
    /// The median time of the last 1,024 requests.
    pub latency_p50_ms: Option<f64>,
    /// Their 99th percentile.
    pub latency_p99_ms: Option<f64>,
    /// The payloads of all frames, in both directions, before compression.
    pub plain_bytes: u64,
    /// The same payloads as they crossed the wire.
    pub wire_bytes: u64,
    /// A node's members, if they have connected since the start.
    #[serde(default)]
    pub members: BTreeMap<String, MemberCounts>,
    /// The plugins' own counters and gauges.
    #[serde(default)]
    pub plugins: BTreeMap<String, i64>,
}

impl Default for Monitor {
    fn default() -> Self {
        Self {
            started: Instant::now(),
            resolves: Mutex::default(),
            resolve_seconds: Histogram::new(LATENCY_BUCKETS),
            link: Mutex::default(),
            links_opened: Counter::default(),
            links_open: Gauge::default(),
            plain_bytes: Counter::default(),
            wire_bytes: Counter::default(),
            counters: Mutex::default(),
            gauges: Mutex::default(),
            members: Members::default(),
            feed: Feed::default(),
        }
    }
}

impl Monitor {
    /// The counts as they stand.
    pub fn status(&self) -> Status {
        let (counts, mut latencies) = lock(&self.resolves).clone();
        latencies.make_contiguous().sort_unstable();
        let percentile = |rank: usize| latencies.get(latencies.len() * rank / 100).copied().map(milliseconds);
        let mut plugins = BTreeMap::new();
        plugins.extend(lock(&self.counters).iter().map(|(&name, (_, it))| (name.into(), it.get().cast_signed())));
        plugins.extend(lock(&self.gauges).iter().map(|(&name, (_, it))| (name.into(), it.get())));
        Status {
            uptime_seconds: self.started.elapsed().as_secs(),
            link: lock(&self.link).info(),
            links_opened: self.links_opened.get(),
            links_open: self.links_open.get().cast_unsigned(),
            counts,
            latency_p50_ms: percentile(50),
            latency_p99_ms: percentile(99),
            plain_bytes: self.plain_bytes.get(),
            wire_bytes: self.wire_bytes.get(),
            members: self.members.counts(),
            plugins,
        }
    }

    /// The counts as Prometheus reads them.
    pub fn prometheus(&self) -> String {
        let counts = lock(&self.resolves).0;
        let counter = |count| {
            let counter = <Counter>::default();
            counter.inc_by(count);
            counter
        };
        let labelled = |label: &'static str, counts: &[(&'static str, u64)]| {
            let family = Family::<_, Counter>::default();
            for &(value, count) in counts {
                family.get_or_create(&[(label, value)]).inc_by(count);
            }
            family
        };
        let outcomes =
            [("resolved", counts.resolved), ("refused", counts.refused), ("turned_away", counts.turned_away)];
        let stages = [("plain", self.plain_bytes.get()), ("wire", self.wire_bytes.get())];
        let uptime = <Gauge>::default();
        uptime.set(self.started.elapsed().as_secs().cast_signed());

        let mut all = Registry::with_prefix("meshdog");
        all.register("uptime_seconds", "Time since the start", uptime);
        all.register("links", "Open links", self.links_open.clone());
        all.register("links_opened", "Links since the start", self.links_opened.clone());
        all.register("requests", "Requests, by how they ended", labelled("outcome", &outcomes));
        all.register("cache_hits", "Requests answered from the cache", counter(counts.cached));
        all.register("shared", "Requests answered by another's extraction", counter(counts.shared));
        all.register("resolve_seconds", "Time to answer", self.resolve_seconds.clone());
        all.register("payload_bytes", "Frame payloads, before and after compression", labelled("stage", &stages));
        self.members.register(&mut all);
        lock(&self.counters).iter().for_each(|(&name, (help, it))| all.register(name, *help, it.clone()));
        lock(&self.gauges).iter().for_each(|(&name, (help, it))| all.register(name, *help, it.clone()));
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &all).ok();
        text
    }

    /// A plugin's counter, which `status` shows, and `/metrics` as `meshdog_NAME_total`. One name gives one counter.
    pub fn counter(&self, name: &'static str, help: &'static str) -> Counter {
        lock(&self.counters).entry(name).or_insert_with(|| (help, Counter::default())).1.clone()
    }

    /// Like [`counter`](Self::counter), for a number that also falls.
    pub fn gauge(&self, name: &'static str, help: &'static str) -> Gauge {
        lock(&self.gauges).entry(name).or_insert_with(|| (help, Gauge::default())).1.clone()
    }

    /// Every frame from now on. A reader that falls behind loses the oldest, and slows nothing.
    pub fn tap(&self) -> broadcast::Receiver<Arc<Sighting>> {
        self.feed.subscribe()
    }

    /// Makes `link` the one that [`status`](Self::status) reports on.
    pub fn show_link(&self, link: LinkInUse) {
        *lock(&self.link) = link;
    }

    pub(crate) fn answered(&self, answer: &Answer, took: Duration) {
        self.resolve_seconds.observe(took.as_secs_f64());
        let (counts, latencies) = &mut *lock(&self.resolves);
        *(if answer.is_resolved() { &mut counts.resolved } else { &mut counts.refused }) += 1;
        counts.cached += u64::from(answer.source == Source::Cached);
        counts.shared += u64::from(answer.source == Source::Shared);
        counts.total_seconds += took.as_secs_f64();
        latencies.truncate(LATENCY_SAMPLES - 1);
        latencies.push_front(took);
    }

    pub(crate) fn turned_away(&self) {
        lock(&self.resolves).0.turned_away += 1;
    }

    /// Returns the link's number, from 1.
    pub(crate) fn link_opened(&self) -> u64 {
        self.links_open.inc();
        self.links_opened.inc() + 1
    }

    pub(crate) fn link_closed(&self) {
        self.links_open.dec();
    }

    pub(crate) fn count_bytes(&self, plain: usize, wire: usize) {
        self.plain_bytes.inc_by(plain as u64);
        self.wire_bytes.inc_by(wire as u64);
    }
}

pub(crate) fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}
