//! The actions that meshdog's own commands send, beside those of the protocol.

use super::tap::Tap;
use meshdog_core::context::Refresh;
use meshdog_core::{Action, Answer, Dispatcher, Message, Request, Result, async_trait};
use std::sync::Arc;

/// Their names.
pub mod action {
    /// Answered with one line, a [`Status`](meshdog_core::monitor::Status).
    pub const STATUS: &str = "meshdog_status";
    /// Answered with `{}`, and then an [`Entry`](meshdog_core::monitor::recording::Entry) for each frame.
    pub const TAP: &str = "meshdog_tap";
    /// Like [`TAP`], with every frame whole.
    pub const RECORD: &str = "meshdog_record";
    /// Signals [`Refresh`](meshdog_core::context::Refresh). Answered with `{}`.
    pub const REFRESH: &str = "meshdog_refresh";
}

pub fn actions() -> [(&'static str, Arc<dyn Action>); 4] {
    [
        (action::STATUS, Arc::new(Status)),
        (action::TAP, Arc::new(Tap { is_recording: false })),
        (action::RECORD, Arc::new(Tap { is_recording: true })),
        (action::REFRESH, Arc::new(Signal)),
    ]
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
