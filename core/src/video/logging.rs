//! The line that each resolve gets in the log.

use super::fields::URL;
use super::fields::resolve::PLAYER;
use crate::fields::refusal::PUBLIC_MESSAGE;
use crate::hosts::host_of;
use crate::request::{Answer, Request, Resolver, Source};
use tower::Layer;
use tracing::info;

/// Logs one line for each resolve: the host, the player, the outcome, where the answer came from, and the time.
#[derive(Clone, Copy, Debug)]
pub struct RequestLoggingLayer;

impl Layer<Resolver> for RequestLoggingLayer {
    type Service = Resolver;

    fn layer(&self, inner: Resolver) -> Resolver {
        Resolver::from_fn(move |request: Request| {
            let line = Line::owed_to(&request);
            let answer = inner.handle(request);
            async move { answer.await.inspect(|answer| line.finish(answer)) }
        })
    }
}

/// The line that a request is owed, even if it is dropped.
pub(super) struct Line(Option<Request>);

impl Line {
    pub fn owed_to(request: &Request) -> Self {
        Self(Some(request.clone()))
    }

    pub fn finish(mut self, answer: &Answer) {
        let source = match answer.source {
            Source::Fresh => "fresh",
            Source::Shared => "shared",
            Source::Cached => "cached",
        };
        match answer.reason() {
            None => self.write("resolved", source, None),
            Some(reason) => self.write(&reason, source, PUBLIC_MESSAGE.get(&answer.message).as_deref()),
        }
    }

    fn write(&mut self, outcome: &str, source: &str, why: Option<&str>) {
        let Some(request) = self.0.take() else { return };
        let url = URL.text(request.message());
        let host = host_of(&url).unwrap_or("-");
        let player = PLAYER.get(request.message()).unwrap_or("-".into());
        let tenths = request.received.elapsed().as_micros() as u64 / 100;
        let (gap, why) = why.map_or(("", ""), |why| ("  ", why));
        info!("{host}  {player}  {outcome}  {source}  {}.{} ms{gap}{why}", tenths / 10, tenths % 10);
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.write("abandoned", "-", None);
    }
}
