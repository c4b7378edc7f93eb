//! Counts for `status` and metrics, and the live view of the wire for `tap` and `probe`.

use crate::{Answer, Endpoint, FrameKind, Message, Source, lock};
pub use prometheus_client::metrics::{counter::Counter, gauge::Gauge};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::broadcast;
use tokio::time::Instant;

const LATENCY_SAMPLES: usize = 1024;
const TAP_BACKLOG: usize = 256;

/// What a watchdog or node has done since it started.
pub struct Monitor {
    started: Instant,
    resolves: Mutex<(Counts, VecDeque<Duration>)>,
    link: Mutex<Option<Arc<Mutex<LinkInfo>>>>,
    links_opened: AtomicU64,
    links_closed: AtomicU64,
    plain_bytes: AtomicU64,
    wire_bytes: AtomicU64,
    tap: broadcast::Sender<Arc<Sighting>>,
    counters: Mutex<BTreeMap<&'static str, (&'static str, Counter)>>,
    gauges: Mutex<BTreeMap<&'static str, (&'static str, Gauge)>>,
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

/// What a watchdog and a node agreed on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LinkInfo {
    /// Where the link leads.
    pub url: Endpoint,
    /// The name in the node's welcome.
    pub node: Option<String>,
    /// The subprotocol that the node echoed.
    pub subprotocol: Option<String>,
    /// The protocol version in use.
    pub version: u8,
    /// The node's answer to the offer of compression.
    pub compression: Option<String>,
    /// The format of the node's messages.
    pub format: String,
    /// Whether the node confirmed the remembered welcome.
    pub welcome_cached: bool,
    /// The extensions that are switched on.
    pub extensions: Vec<String>,
    /// From the start of the dial to the end of the upgrade.
    pub upgrade_ms: f64,
    /// From the upgrade to the welcome: on a v3 link, one round trip.
    pub round_trip_ms: f64,
}

/// A [`Monitor`] at one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    /// Time since the start.
    pub uptime_seconds: u64,
    /// A watchdog's link, while it has one.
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
}

/// One frame, as the session saw it.
#[derive(Clone, Debug)]
pub struct Sighting {
    /// When.
    pub time: std::time::SystemTime,
    /// Whether this end sent it.
    pub sent: bool,
    /// Text or Binary.
    pub kind: FrameKind,
    /// Its size above the link layers.
    pub plain_bytes: usize,
    /// Its size beneath them.
    pub wire_bytes: usize,
    /// What it said, or why that cannot be shown.
    pub message: Result<Message, String>,
}

impl Default for Monitor {
    fn default() -> Self {
        Self {
            started: Instant::now(),
            resolves: Mutex::default(),
            link: Mutex::default(),
            links_opened: 0.into(),
            links_closed: 0.into(),
            plain_bytes: 0.into(),
            wire_bytes: 0.into(),
            tap: broadcast::Sender::new(TAP_BACKLOG),
            counters: Mutex::default(),
            gauges: Mutex::default(),
        }
    }
}

impl Monitor {
    /// The counts as they stand.
    pub fn status(&self) -> Status {
        let (counts, mut latencies) = lock(&self.resolves).clone();
        latencies.make_contiguous().sort_unstable();
        let percentile = |rank: usize| latencies.get(latencies.len() * rank / 100).copied().map(milliseconds);
        let links_opened = self.links_opened.load(Relaxed);
        Status {
            uptime_seconds: self.started.elapsed().as_secs(),
            link: lock(&self.link).as_ref().map(|link| lock(link).clone()),
            links_opened,
            links_open: links_opened.saturating_sub(self.links_closed.load(Relaxed)),
            counts,
            latency_p50_ms: percentile(50),
            latency_p99_ms: percentile(99),
            plain_bytes: self.plain_bytes.load(Relaxed),
            wire_bytes: self.wire_bytes.load(Relaxed),
        }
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
        self.tap.subscribe()
    }

    pub(crate) fn answered(&self, answer: &Answer, took: Duration) {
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

    pub(crate) fn set_link(&self, link: Option<Arc<Mutex<LinkInfo>>>) {
        *lock(&self.link) = link;
    }

    pub(crate) fn link_opened(&self) {
        self.links_opened.fetch_add(1, Relaxed);
    }

    pub(crate) fn link_closed(&self) {
        self.links_closed.fetch_add(1, Relaxed);
    }

    pub(crate) fn is_tapped(&self) -> bool {
        self.tap.receiver_count() > 0
    }

    pub(crate) fn count_bytes(&self, plain: usize, wire: usize) {
        self.plain_bytes.fetch_add(plain as u64, Relaxed);
        self.wire_bytes.fetch_add(wire as u64, Relaxed);
    }

    pub(crate) fn publish(&self, sighting: Sighting) {
        self.tap.send(sighting.into()).ok();
    }
}

pub(crate) fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}
