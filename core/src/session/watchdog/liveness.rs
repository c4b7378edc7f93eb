//! Telling a quiet link from a dead one. It does no I/O.

use crate::config::Span;
use serde::{Deserialize, Serialize};
use std::time::Duration;
use tokio::time::Instant;

/// With a caller waiting, these take the place of longer heartbeat settings.
const URGENT_INTERVAL: Duration = Duration::from_millis(1500);
const URGENT_TIMEOUT: Duration = Duration::from_secs(3);

/// When a watchdog with no caller waiting looks for signs of life.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Heartbeat {
    /// The silence after which it sends a `ping`.
    pub interval: Span,
    /// The further silence after which the link is dead.
    pub timeout: Span,
}

impl Default for Heartbeat {
    fn default() -> Self {
        Self { interval: Span::secs(45), timeout: Span::secs(10) }
    }
}

pub struct Liveness {
    heartbeat: Heartbeat,
    last_heard: Instant,
    /// Set while a ping is unanswered.
    dead_at: Option<Instant>,
}

pub enum Health {
    Alive,
    Ping,
    Dead,
}

impl Liveness {
    pub fn new(heartbeat: Heartbeat, now: Instant) -> Self {
        Self { heartbeat, last_heard: now, dead_at: None }
    }

    /// Returns whether that answered a ping, which may bring [`due`](Self::due) forward.
    pub fn heard(&mut self, now: Instant) -> bool {
        self.last_heard = now;
        self.dead_at.take().is_some()
    }

    /// A caller has begun to wait.
    pub fn hurry(&mut self) {
        self.dead_at = self.dead_at.map(|dead_at| dead_at.min(Instant::now() + URGENT_TIMEOUT));
    }

    /// When [`check`](Self::check) next has something to say.
    pub fn due(&self, a_caller_waits: bool) -> Instant {
        self.dead_at.unwrap_or(self.last_heard + shorten(self.heartbeat.interval, URGENT_INTERVAL, a_caller_waits))
    }

    pub fn check(&mut self, now: Instant, a_caller_waits: bool) -> Health {
        if now < self.due(a_caller_waits) {
            return Health::Alive;
        }
        match self.dead_at.replace(now + shorten(self.heartbeat.timeout, URGENT_TIMEOUT, a_caller_waits)) {
            Some(_) => Health::Dead,
            None => Health::Ping,
        }
    }
}

fn shorten(setting: Span, urgent: Duration, a_caller_waits: bool) -> Duration {
    if a_caller_waits { setting.0.min(urgent) } else { setting.0 }
}
