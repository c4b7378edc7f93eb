//! Keeps a peer or a fault from flooding the log.

use std::time::Duration;
use tokio::time::Instant;

const WINDOW: Duration = Duration::from_secs(10);
const LINES_PER_WINDOW: u32 = 5;

/// Lets five lines through in ten seconds.
#[derive(Debug, Default)]
pub struct Throttle {
    window_end: Option<Instant>,
    lines: u32,
}

impl Throttle {
    /// Whether to log one more line now.
    pub fn allows(&mut self) -> bool {
        let now = Instant::now();
        if self.window_end < Some(now) {
            *self = Self { window_end: Some(now + WINDOW), lines: 0 };
        }
        self.lines = self.lines.saturating_add(1);
        self.lines <= LINES_PER_WINDOW
    }
}
