//! The actions that meshdog's own commands send, beside those of the protocol.

use super::tap::Tap;
use crate::report::Report;
use crate::stores::Stores;
use meshdog_core::context::Refresh;
use meshdog_core::route::Routes;
use meshdog_core::video::{Gateway, History};
use meshdog_core::{Action, Answer, Dispatcher, Endpoint, Message, Request, Result, async_trait, lock};
use std::sync::{Arc, Mutex};

/// A busy node has more than one line on the pipe can hold.
const MOST_STREAMS: usize = 1000;

/// Their names.
pub mod action {
    /// Answered with one line, a [`Report`](crate::report::Report).
    pub const STATUS: &str = "meshdog_status";
    /// Answered with `{}`, and then an [`Entry`](meshdog_core::monitor::recording::Entry) for each frame.
    pub const TAP: &str = "meshdog_tap";
    /// Like [`TAP`], with every frame whole.
    pub const RECORD: &str = "meshdog_record";
    /// Signals [`Refresh`](meshdog_core::context::Refresh). Answered with `{}`.
    pub const REFRESH: &str = "meshdog_refresh";
    /// Has the fields of a [`Query`](crate::stores::Query). Answered with `caches`, or else `error`.
    pub const CACHE: &str = "meshdog_cache";
}

/// The parts of a process that `status` reports on, beside those in its context.
#[derive(Default)]
pub struct Status {
    pub routes: Routes,
    pub listening: Arc<Mutex<Vec<Endpoint>>>,
    pub gateway: Option<Arc<dyn Gateway>>,
}

pub fn actions(status: Status, stores: Stores) -> [(&'static str, Arc<dyn Action>); 5] {
    [
        (action::STATUS, Arc::new(status)),
        (action::TAP, Arc::new(Tap { is_recording: false })),
        (action::RECORD, Arc::new(Tap { is_recording: true })),
        (action::REFRESH, Arc::new(Signal)),
        (action::CACHE, Arc::new(stores)),
    ]
}

#[async_trait]
impl Action for Status {
    fn answers(&self) -> &'static [&'static str] {
        &[action::STATUS]
    }

    async fn serve(&self, _: Request, dispatcher: &Dispatcher) -> Result<Answer> {
        let context = dispatcher.context();
        let report = Report {
            status: context.monitor.status(),
            listening: lock(&self.listening).iter().map(Endpoint::to_string).collect(),
            other_links: self.routes.all().iter().skip(1).filter_map(|route| route.link().info()).collect(),
            videos: context.shared::<History>().videos(),
            streams: self.gateway.iter().flat_map(|gateway| gateway.streams()).take(MOST_STREAMS).collect(),
        };
        Ok(Message::parse(serde_json::to_string(&report)?)?.into())
    }
}

#[async_trait]
impl Action for Stores {
    fn answers(&self) -> &'static [&'static str] {
        &[action::CACHE]
    }

    async fn serve(&self, request: Request, _: &Dispatcher) -> Result<Answer> {
        let rows = async { self.answer(&serde_json::from_str(request.message().as_json())?).await };
        let answer = match rows.await {
            Ok(rows) => Message::default().with("caches", rows),
            Err(error) => Message::default().with("error", format!("{error:#}")),
        };
        Ok(answer.into())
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
