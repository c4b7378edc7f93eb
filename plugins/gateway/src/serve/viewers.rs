//! The limits on each client, and on all of them together.

use crate::metrics::Metrics;
use crate::options::Limits;
use http::StatusCode;
use meshdog_core::hosts::network_of;
use meshdog_core::lock;
use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::time::{Instant, sleep_until};

/// A stream counts for this long after its last response, since players pause between segments.
pub const STREAM_LINGER: Duration = Duration::from_secs(30);
/// How many responses a client may have under way, for each stream that it is allowed.
const RESPONSES_PER_STREAM: usize = 8;
/// A client may take this much of its bandwidth at once.
const BURST: Duration = Duration::from_secs(1);

pub struct Viewers {
    /// `None` where only this machine is served.
    limits: Option<Limits>,
    clients: Mutex<HashMap<IpAddr, Client>>,
    metrics: Metrics,
}

struct Client {
    /// By the video's fingerprint. Each response under way holds its stream.
    streams: HashMap<u64, Arc<Stream>>,
    /// When all that it has been sent will have been paid for.
    rested_at: Arc<Mutex<Instant>>,
}

struct Stream {
    used_at: Mutex<Instant>,
}

/// A request that is over a limit.
#[derive(Debug, PartialEq, Eq)]
pub struct Limited {
    pub status: StatusCode,
    pub reason: &'static str,
}

/// What a response holds for as long as it lasts.
pub struct Admission {
    share: Option<Share>,
    metrics: Metrics,
}

struct Share {
    stream: Arc<Stream>,
    rested_at: Arc<Mutex<Instant>>,
    bytes_per_second: f64,
}

impl Viewers {
    pub fn new(limits: Option<Limits>, metrics: Metrics) -> Self {
        Self { limits, clients: Mutex::default(), metrics }
    }

    pub fn admit(&self, address: IpAddr, video: u64) -> Result<Admission, Limited> {
        let share = self.limits.map(|limits| self.share(limits, network_of(address), video)).transpose();
        let share = share.inspect_err(|_| _ = self.metrics.limited_requests.inc())?;
        self.metrics.open_responses.inc();
        Ok(Admission { share, metrics: self.metrics.clone() })
    }

    fn share(&self, limits: Limits, network: IpAddr, video: u64) -> Result<Share, Limited> {
        let too_many = |reason| Err(Limited { status: StatusCode::TOO_MANY_REQUESTS, reason });
        let per_client = usize::from(limits.streams_per_client.get());
        let mut clients = lock(&self.clients);
        if clients.get(&network).is_none_or(|client| !client.streams.contains_key(&video)) {
            clients.retain(|_, client| {
                let is_recent = |stream: &Stream| lock(&stream.used_at).elapsed() < STREAM_LINGER;
                client.streams.retain(|_, stream| Arc::strong_count(stream) > 1 || is_recent(stream));
                !client.streams.is_empty()
            });
            if clients.get(&network).is_some_and(|client| client.streams.len() >= per_client) {
                return too_many("Your address is playing too many videos.");
            }
            if clients.values().map(|client| client.streams.len()).sum::<usize>() >= limits.streams.get().into() {
                return Err(Limited { status: StatusCode::SERVICE_UNAVAILABLE, reason: "The gateway is full." });
            }
        }
        let new = || Client { streams: HashMap::new(), rested_at: Arc::new(Instant::now().into()) };
        let client = clients.entry(network).or_insert_with(new);
        let responses: usize = client.streams.values().map(|stream| Arc::strong_count(stream) - 1).sum();
        if responses >= per_client * RESPONSES_PER_STREAM {
            return too_many("Your address has too many requests under way.");
        }
        let stream = client.streams.entry(video).or_insert_with(|| Arc::new(Stream { used_at: Instant::now().into() }));
        let bytes_per_second = limits.bandwidth_per_client.0 as f64;
        Ok(Share { stream: stream.clone(), rested_at: client.rested_at.clone(), bytes_per_second })
    }
}

impl Admission {
    /// Waits until the client may be sent `bytes` more.
    pub async fn pace(&self, bytes: usize) {
        if let Some(share) = &self.share {
            let now = Instant::now();
            let rested_at = {
                let mut rested_at = lock(&share.rested_at);
                *rested_at = now.max(*rested_at) + Duration::from_secs_f64(bytes as f64 / share.bytes_per_second);
                *rested_at
            };
            if rested_at > now + BURST {
                sleep_until(rested_at - BURST).await;
            }
        }
        self.metrics.sent_bytes.inc_by(bytes as u64);
    }
}

impl Drop for Admission {
    fn drop(&mut self) {
        self.metrics.open_responses.dec();
        if let Some(share) = &self.share {
            *lock(&share.stream.used_at) = Instant::now();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use bytesize::ByteSize;
    use meshdog_core::Monitor;

    fn viewers() -> Viewers {
        let limits = Limits {
            streams: 3.try_into().unwrap(),
            streams_per_client: 2.try_into().unwrap(),
            bandwidth_per_client: ByteSize(1000),
            ..Limits::default()
        };
        Viewers::new(Some(limits), Metrics::new(&Monitor::default()))
    }

    fn status(viewers: &Viewers, address: &str, video: u64) -> u16 {
        viewers.admit(address.parse().unwrap(), video).map_or_else(|limited| limited.status.as_u16(), |_| 200)
    }

    #[tokio::test(start_paused = true)]
    async fn a_stream_counts_while_it_is_read_and_a_little_longer() {
        let viewers = viewers();
        let _reading = viewers.admit("2001:db8::1".parse().unwrap(), 1).unwrap();
        assert_eq!(status(&viewers, "2001:db8::2", 2), 200);
        assert_eq!(status(&viewers, "2001:db8::3", 3), 429, "one /64 is one client");
        assert_eq!(status(&viewers, "192.0.2.1", 1), 200);
        assert_eq!(status(&viewers, "192.0.2.2", 1), 503);
        assert_eq!(status(&viewers, "192.0.2.1", 1), 200, "a stream that plays is never turned away");
        tokio::time::advance(STREAM_LINGER).await;
        assert_eq!(status(&viewers, "2001:db8::1", 3), 200);
        assert_eq!(status(&viewers, "2001:db8::1", 4), 429, "the first is still being read");
    }

    #[tokio::test(start_paused = true)]
    async fn one_stream_cannot_hold_responses_without_bound() {
        let viewers = viewers();
        let held: Vec<_> = (0..100).filter_map(|_| viewers.admit("192.0.2.1".parse().unwrap(), 1).ok()).collect();
        assert_eq!(held.len(), 2 * RESPONSES_PER_STREAM);
    }

    #[tokio::test(start_paused = true)]
    async fn a_clients_streams_share_its_bandwidth() {
        let viewers = viewers();
        let admit = |address: &str, video| viewers.admit(address.parse().unwrap(), video).unwrap();
        let started = Instant::now();
        admit("192.0.2.1", 1).pace(3000).await;
        admit("192.0.2.1", 2).pace(3000).await;
        admit("192.0.2.2", 1).pace(1000).await;
        assert_eq!(started.elapsed().as_secs(), 5);
    }
}
