//! When to dial which URL. It does no I/O: events and the time go in, and the next dial comes out.

use crate::config::Span;
use serde::{Deserialize, Serialize};
use std::time::Duration;
use tokio::time::Instant;

/// How long a dial may go without a welcome before the next URL is dialled too.
const HEAD_START: Duration = Duration::from_secs(1);

/// The options of [`ReconnectLayer`](super::ReconnectLayer).
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReconnectOptions {
    /// The longest wait after a first failure, and the least time between dials that callers bring forward.
    pub min_backoff: Span,
    /// Where the doubling of that wait stops.
    pub max_backoff: Span,
}

impl Default for ReconnectOptions {
    fn default() -> Self {
        Self { min_backoff: Span::millis(250), max_backoff: Span::secs(30) }
    }
}

pub struct DialSchedule {
    options: ReconnectOptions,
    /// In order of preference.
    candidates: Vec<Candidate>,
    /// The one whose session is in use.
    current: Option<usize>,
}

#[derive(Clone)]
struct Candidate {
    is_dialling: bool,
    last_dial: Instant,
    /// Dials that failed and links that dropped early, since its last good link.
    failures: u32,
    retry_at: Instant,
    /// When the last dial that failed began, unless one has succeeded since.
    failed_dial: Option<Instant>,
}

/// What to do next.
#[derive(Debug, PartialEq)]
pub enum Next {
    Dial(usize),
    WaitUntil(Instant),
    Wait,
}

impl Candidate {
    /// Whether it deserves to be waited for before a less preferred URL is dialled.
    fn is_promising(&self, now: Instant) -> bool {
        self.failures == 0 && !(self.is_dialling && now >= self.last_dial + HEAD_START)
    }
}

impl DialSchedule {
    pub fn new(urls: usize, options: ReconnectOptions, now: Instant) -> Self {
        let fresh = Candidate { is_dialling: false, last_dial: now, failures: 0, retry_at: now, failed_dial: None };
        Self { options, candidates: vec![fresh; urls], current: None }
    }

    pub fn next(&mut self, now: Instant, a_caller_waits: bool) -> Next {
        let is_urgent = a_caller_waits && self.current.is_none();
        // While a URL with a clean record is left, hurrying one that flaps would only use up the resends.
        let hurry_troubled = is_urgent && !self.candidates.iter().any(|candidate| candidate.is_promising(now));
        let worth_dialling = self.current.unwrap_or(self.candidates.len());
        let mut wake = None::<Instant>;
        for (index, candidate) in self.candidates[..worth_dialling].iter_mut().enumerate() {
            let due = match candidate.failures {
                0 if candidate.is_dialling => Some(candidate.last_dial + HEAD_START).filter(|&end| now < end),
                _ if candidate.is_dialling => None,
                0 if is_urgent => Some(now),
                _ if hurry_troubled => Some(candidate.retry_at.min(candidate.last_dial + self.options.min_backoff.0)),
                _ => Some(candidate.retry_at),
            };
            if due.is_some_and(|due| due <= now) {
                candidate.is_dialling = true;
                candidate.last_dial = now;
                return Next::Dial(index);
            }
            wake = wake.into_iter().chain(due).min();
            if candidate.is_promising(now) {
                break;
            }
        }
        wake.map_or(Next::Wait, Next::WaitUntil)
    }

    /// A dial was welcomed. Returns whether its session is now the one to use.
    pub fn welcomed(&mut self, index: usize) -> bool {
        let candidate = &mut self.candidates[index];
        candidate.is_dialling = false;
        candidate.failed_dial = None;
        let is_better = self.current.is_none_or(|current| index < current);
        // A session that we let go of ourselves leaves a clean record.
        if let Some(spare) = if is_better { self.current.replace(index) } else { Some(index) } {
            self.candidates[spare].failures = 0;
        }
        is_better
    }

    /// A dial failed. If it `settled` something, so that the next may succeed, waiting callers go on waiting.
    /// Returns whether the failure is news.
    pub fn failed(&mut self, index: usize, settled: bool, now: Instant) -> bool {
        self.back_off(index, now);
        let candidate = &mut self.candidates[index];
        candidate.is_dialling = false;
        !settled && candidate.failed_dial.replace(candidate.last_dial).is_none()
    }

    /// The session in use ended.
    pub fn dropped(&mut self, was_good: bool, now: Instant) {
        let Some(index) = self.current.take() else { return };
        if was_good {
            self.candidates[index].failures = 0;
            self.candidates[index].retry_at = now + jitter(self.options.min_backoff.0);
        } else {
            self.back_off(index, now);
        }
    }

    /// Every URL has failed a dial that began at or after this time.
    pub fn all_failed_since(&self) -> Option<Instant> {
        self.candidates.iter().map(|candidate| candidate.failed_dial).min().flatten()
    }

    fn back_off(&mut self, index: usize, now: Instant) {
        let candidate = &mut self.candidates[index];
        let ceiling = self.options.min_backoff.0.saturating_mul(2_u32.saturating_pow(candidate.failures));
        candidate.failures = candidate.failures.saturating_add(1);
        candidate.retry_at = now + jitter(ceiling.min(self.options.max_backoff.0));
    }
}

fn jitter(ceiling: Duration) -> Duration {
    ceiling.mul_f64(fastrand::f64())
}
