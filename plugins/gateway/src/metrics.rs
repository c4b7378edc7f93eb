//! What the gateway counts, for `status` and `/metrics`.

use meshdog_core::Monitor;
use meshdog_core::monitor::{Counter, Gauge};

#[derive(Clone)]
pub struct Metrics {
    pub published: Counter,
    pub unpublished: Counter,
    pub requests: Counter,
    pub failed_requests: Counter,
    pub limited_requests: Counter,
    pub open_responses: Gauge,
    pub sent_bytes: Counter,
    pub downloaded_bytes: Counter,
    pub retries: Counter,
    pub renewals: Counter,
    pub cache_hits: Counter,
    pub cache_misses: Counter,
    pub cache_write_failures: Counter,
}

impl Metrics {
    pub fn new(monitor: &Monitor) -> Self {
        let counter = |name, help| monitor.counter(name, help);
        Self {
            published: counter("gateway_published", "Answers that name the gateway."),
            unpublished: counter("gateway_unpublished", "Tracks that the gateway could not read."),
            requests: counter("gateway_requests", "Requests from players."),
            failed_requests: counter("gateway_failed_requests", "Requests for media that could not be had."),
            limited_requests: counter("gateway_limited_requests", "Requests that were over a limit."),
            open_responses: monitor.gauge("gateway_open_responses", "Responses under way."),
            sent_bytes: counter("gateway_sent_bytes", "Bytes sent to players."),
            downloaded_bytes: counter("gateway_downloaded_bytes", "Bytes downloaded from sites."),
            retries: counter("gateway_retries", "Requests to sites that were made again."),
            renewals: counter("gateway_renewals", "Sources that were resolved again during playback."),
            cache_hits: counter("gateway_cache_hits", "Pieces of media that were found in the cache."),
            cache_misses: counter("gateway_cache_misses", "Pieces of media that had to be downloaded."),
            cache_write_failures: counter("gateway_cache_write_failures", "Writes that the disk refused."),
        }
    }
}
