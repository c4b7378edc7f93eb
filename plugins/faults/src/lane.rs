//! What becomes of the frames that travel in one direction.

use crate::options::{Direction, Options};
use meshdog_core::anyhow::bail;
use meshdog_core::monitor::Counter;
use meshdog_core::tracing::debug;
use meshdog_core::{Frame, Result};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use tokio::time::{Sleep, sleep};

/// It has random numbers of its own, so that its faults do not depend on how the two directions interleave.
pub struct Lane {
    options: Options,
    direction: Direction,
    random: fastrand::Rng,
    injected: Counter,
    frames_seen: u64,
    /// The copies of one frame that have yet to go on.
    held: Vec<Frame>,
    delay: Option<Pin<Box<Sleep>>>,
}

impl Lane {
    pub fn new(options: Options, direction: Direction, random: fastrand::Rng, injected: Counter) -> Self {
        Self { options, direction, random, injected, frames_seen: 0, held: Vec::new(), delay: None }
    }

    /// Takes the next frame, once the last has gone on. An error means that the link is to be cut.
    pub fn push(&mut self, mut frame: Frame) -> Result<()> {
        let Options { drop, delay, double, corrupt, cut, max_delay, .. } = self.options;
        self.frames_seen += 1;
        if self.strikes("cut", cut) {
            bail!("the layer `faults` cut the link");
        }
        if self.strikes("drop", drop) {
            return Ok(());
        }
        if self.strikes("corrupt", corrupt) {
            let mut payload = frame.payload.to_vec();
            // One draw whatever the length, so that later faults do not depend on what frames hold.
            let bit = (self.random.f64() * 8.0 * payload.len() as f64) as usize;
            payload.get_mut(bit / 8).into_iter().for_each(|byte| *byte ^= 1 << (bit % 8));
            frame.payload = payload.into();
        }
        if self.strikes("delay", delay) {
            self.delay = Some(Box::pin(sleep(max_delay.0.mul_f64(self.random.f64()))));
        }
        if self.strikes("double", double) {
            self.held.push(frame.clone());
        }
        self.held.push(frame);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    /// A frame that may go on now.
    pub fn pop(&mut self) -> Option<Frame> {
        self.held.pop_if(|_| self.delay.is_none())
    }

    /// Ready once no delay holds a frame back.
    pub fn poll_due(&mut self, cx: &mut Context) -> Poll<()> {
        if let Some(delay) = &mut self.delay {
            ready!(delay.as_mut().poll(cx));
            self.delay = None;
        }
        Poll::Ready(())
    }

    fn strikes(&mut self, fault: &str, chance: f64) -> bool {
        let is_exposed = self.frames_seen > self.options.spare
            && [Direction::Both, self.direction].contains(&self.options.direction);
        let strikes = is_exposed && self.random.f64() < chance;
        if strikes {
            self.injected.inc();
            debug!("[faults] {fault}: frame {} of those {:?}", self.frames_seen, self.direction);
        }
        strikes
    }
}
