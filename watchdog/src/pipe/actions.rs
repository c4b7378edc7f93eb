//! The actions that meshdog's own commands send, beside those of the protocol.

use super::tap::TapLine;
use meshdog_core::context::Refresh;
use meshdog_core::{Action, Answer, Dispatcher, Message, Request, Result, async_trait};
use std::sync::Arc;
use std::time::Duration;

/// Their names.
pub mod action {
    /// Answered with one line, a [`Status`](meshdog_core::monitor::Status).
    pub const STATUS: &str = "meshdog_status";
    /// Answered with `{}`, and then a [`TapLine`](super::TapLine) for each frame, until the caller leaves.
    pub const TAP: &str = "meshdog_tap";
    /// Signals [`Refresh`](meshdog_core::context::Refresh). Answered with `{}`.
    pub const REFRESH: &str = "meshdog_refresh";
}

/// At most this many lines go out between pauses, which bounds what a tap costs a busy watchdog.
const LINES_PER_BURST: usize = 100;
const PAUSE: Duration = Duration::from_millis(50);

pub fn actions() -> [(&'static str, Arc<dyn Action>); 3] {
    [(action::STATUS, Arc::new(Status)), (action::TAP, Arc::new(Tap)), (action::REFRESH, Arc::new(Signal))]
}

struct Status;

#[async_trait]
impl Action for Status {
    fn answers(&self) -> &'static [&'static str] {
        &[action::STATUS]
    }

    async fn serve(&self, _: Request, dispatcher: &Dispatcher) -> Result<Answer> {
        Ok(Message::parse(serde_json::to_string(&dispatcher.context().monitor.status())?)?.into())
    }
}

struct Signal;

#[async_trait]
impl Action for Signal {
    fn answers(&self) -> &'static [&'static str] {
        &[action::REFRESH]
    }

    async fn serve(&self, _: Request, dispatcher: &Dispatcher) -> Result<Answer> {
        dispatcher.context().shared::<Refresh>().signal();
        Ok(Message::default().into())
    }
}

struct Tap;

#[async_trait]
impl Action for Tap {
    fn answers(&self) -> &'static [&'static str] {
        &[action::TAP]
    }

    fn streams(&self) -> bool {
        true
    }

    async fn serve(&self, request: Request, dispatcher: &Dispatcher) -> Result<Answer> {
        let outbox = &request.origin.as_ref().ok_or_else(|| anyhow::anyhow!("a tap needs a pipe"))?.outbox;
        let mut sightings = dispatcher.context().monitor.tap();
        // The first line tells the caller that nothing will be missed from now on.
        outbox.send(Message::default());
        loop {
            for _ in 0..LINES_PER_BURST {
                if let Ok(line) = Message::parse(serde_json::to_string(&TapLine::new(sightings.recv().await))?) {
                    outbox.send_when_ready(line).await;
                }
                if sightings.is_empty() {
                    break;
                }
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
}
