//! Hands log lines to a thread, so that a slow disk or a blocked console delays nothing.

use meshdog_core::lock;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

/// Lines past this are dropped and counted.
const MAX_PENDING_BYTES: usize = 2 << 20;
/// The pause after each write, in which lines gather without anyone having to wake the thread.
const BATCH_INTERVAL: Duration = Duration::from_millis(4);
const FLUSH_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Spool {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    pending: Vec<u8>,
    dropped: u64,
    /// The thread has written everything, and waits to be woken.
    is_idle: bool,
}

impl Spool {
    /// Starts a thread that gives `write` each batch of lines, and the number dropped after them.
    pub fn start(mut write: impl FnMut(&[u8], u64) + Send + 'static) -> std::io::Result<Arc<Self>> {
        let spool = Arc::new(Self::default());
        let shared = spool.clone();
        let mut batch = Vec::new();
        std::thread::Builder::new().name("log".into()).spawn(move || {
            loop {
                let dropped = shared.take(&mut batch);
                write(&batch, dropped);
                batch.clear();
                std::thread::sleep(BATCH_INTERVAL);
            }
        })?;
        Ok(spool)
    }

    pub fn push(&self, parts: &[&str]) {
        let mut state = lock(&self.state);
        if state.pending.len() >= MAX_PENDING_BYTES {
            state.dropped += 1;
            return;
        }
        parts.iter().for_each(|part| state.pending.extend_from_slice(part.as_bytes()));
        if std::mem::take(&mut state.is_idle) {
            self.changed.notify_all();
        }
    }

    /// Waits until all is written, or for as long as a blocked writer is worth.
    pub fn flush(&self) {
        drop(self.changed.wait_timeout_while(lock(&self.state), FLUSH_TIMEOUT, |state| !state.is_idle));
    }

    fn take(&self, batch: &mut Vec<u8>) -> u64 {
        let mut state = lock(&self.state);
        if state.pending.is_empty() {
            state.is_idle = true;
            self.changed.notify_all();
            state = self.changed.wait_while(state, |state| state.is_idle).unwrap_or_else(PoisonError::into_inner);
        }
        std::mem::swap(&mut state.pending, batch);
        std::mem::take(&mut state.dropped)
    }
}
