//! Reading a caller's line, so that slow or greedy callers cost the others nothing.

use super::caller::Caller;
use crate::protocol::MAX_MESSAGE_BYTES;
use crate::sync::lock;
use anyhow::{Result, anyhow, bail, ensure};
use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Mutex;
use std::task::Poll;
use std::time::Duration;
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};

/// What every caller may write, however many others there are.
const USUAL_LINE_BYTES: usize = 16 << 10;
/// What all longer lines may hold together, until they are answered.
const LONG_LINES_BYTES: usize = 64 << 20;
/// Past this many callers that have yet to finish their line, the oldest is turned away.
const MAX_UNFINISHED: usize = 2048;
const LINE_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Intake {
    long_lines: Semaphore,
    /// The next serial, and for each unfinished line a sender whose drop turns it away.
    unfinished: Mutex<(u64, BTreeMap<u64, oneshot::Sender<()>>)>,
}

/// A caller's line, with its share of the memory for long ones.
pub struct Line<'a> {
    pub bytes: Vec<u8>,
    pub share: Option<SemaphorePermit<'a>>,
}

impl Intake {
    pub fn new() -> Self {
        Self { long_lines: Semaphore::new(LONG_LINES_BYTES), unfinished: Mutex::default() }
    }

    /// Everything up to a line feed, or up to the end if the caller closes its writing side first.
    pub async fn read(&self, caller: &mut impl Caller) -> Result<Line<'_>> {
        let mut reading = pin!(self.read_unhurried(caller));
        if let Poll::Ready(line) = std::future::poll_fn(|cx| Poll::Ready(reading.as_mut().poll(cx))).await {
            return line;
        }
        let mut listed = self.list_as_unfinished();
        tokio::select! {
            biased;
            line = reading => line,
            _ = &mut listed.turned_away => bail!("it was not finished, and the watchdog is busy or stopping"),
            () = tokio::time::sleep(LINE_TIMEOUT) => bail!("it was not finished within {} s", LINE_TIMEOUT.as_secs()),
        }
    }

    /// Turns away the `count` callers that have taken longest. Returns whether there was any.
    pub fn shed(&self, count: usize) -> bool {
        let (_, unfinished) = &mut *lock(&self.unfinished);
        (0..count).map_while(|_| unfinished.pop_first()).count() > 0
    }

    async fn read_unhurried(&self, caller: &mut impl Caller) -> Result<Line<'_>> {
        let mut line = Line { bytes: Vec::with_capacity(1000), share: None };
        loop {
            let searched = line.bytes.len();
            if searched == line.bytes.capacity() {
                self.grow(&mut line)?;
            }
            let has_ended = caller.read(&mut line.bytes).await? == 0;
            let end = memchr::memchr(b'\n', &line.bytes[searched..]).map(|at| searched + at);
            line.bytes.truncate(end.unwrap_or(usize::MAX));
            ensure!(line.bytes.len() <= MAX_MESSAGE_BYTES, "it is over 4 MiB");
            if has_ended || end.is_some() {
                return Ok(line);
            }
        }
    }

    fn grow<'a>(&'a self, line: &mut Line<'a>) -> Result<()> {
        let more = line.bytes.len().min(MAX_MESSAGE_BYTES + 1 - line.bytes.len());
        if line.bytes.len() + more > USUAL_LINE_BYTES {
            let share = self.long_lines.try_acquire_many(more as u32);
            let share = share.map_err(|_| anyhow!("it is long, and other long lines are waiting"))?;
            match &mut line.share {
                Some(held) => held.merge(share),
                None => line.share = Some(share),
            }
        }
        line.bytes.reserve_exact(more);
        Ok(())
    }

    fn list_as_unfinished(&self) -> Unfinished<'_> {
        let (turn_away, turned_away) = oneshot::channel();
        let (serial, unfinished) = &mut *lock(&self.unfinished);
        *serial += 1;
        unfinished.insert(*serial, turn_away);
        if unfinished.len() > MAX_UNFINISHED {
            unfinished.pop_first();
        }
        Unfinished { intake: self, serial: *serial, turned_away }
    }
}

struct Unfinished<'a> {
    intake: &'a Intake,
    serial: u64,
    turned_away: oneshot::Receiver<()>,
}

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        lock(&self.intake.unfinished).1.remove(&self.serial);
    }
}
