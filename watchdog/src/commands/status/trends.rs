//! Rates over time, from the totals in successive reports.

use crate::report::Report;
use std::collections::VecDeque;
use tokio::time::Instant;

/// More than the widest plot shows.
const SAMPLES: usize = 512;

/// Each series has its newest sample first.
#[derive(Default)]
pub struct Trends {
    pub media_bytes_per_second: VecDeque<u64>,
    pub resolves_per_second: VecDeque<u64>,
    last: Option<Totals>,
}

struct Totals {
    at: Instant,
    media_bytes: u64,
    resolves: u64,
}

impl Trends {
    pub fn add(&mut self, report: &Report) {
        let now = Totals {
            at: Instant::now(),
            media_bytes: report.metric("gateway_sent_bytes").unwrap_or(0).cast_unsigned(),
            resolves: report.status.counts.resolved + report.status.counts.refused,
        };
        if let Some(last) = &self.last {
            let seconds = (now.at - last.at).as_secs_f64();
            // A total falls when the process restarts.
            let add = |series: &mut VecDeque<u64>, from: u64, to: u64| {
                series.truncate(SAMPLES - 1);
                series.push_front((to.saturating_sub(from) as f64 / seconds).round() as u64);
            };
            add(&mut self.media_bytes_per_second, last.media_bytes, now.media_bytes);
            add(&mut self.resolves_per_second, last.resolves, now.resolves);
        }
        self.last = Some(now);
    }
}
