//! The line that each resolve gets in the log.

use super::fields::URL;
use super::fields::resolve::PLAYER;
use super::summary::Summary;
use crate::fields::refusal::PUBLIC_MESSAGE;
use crate::hosts::host_of;
use crate::request::{Answer, Request, Resolver, Source};
use std::fmt::Display;
use tower::Layer;
use tracing::info;

/// Logs one line for each resolve: any member, the host, the player, what was served, and how long that took.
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
            Source::Fresh => "",
            Source::Shared => " (shared)",
            Source::Cached => " (cached)",
        };
        let why = answer.reason().and_then(|_| PUBLIC_MESSAGE.get(&answer.message));
        self.write(Summary(answer), source, why.as_deref());
    }

    fn write(&mut self, outcome: impl Display, source: &str, why: Option<&str>) {
        let Some(request) = self.0.take() else { return };
        let member = request.origin.as_ref().and_then(|origin| origin.member.as_deref());
        let url = URL.text(request.message());
        let host = host_of(&url).unwrap_or("-");
        let player = PLAYER.get(request.message()).unwrap_or("-".into());
        let tenths = request.received.elapsed().as_micros() as u64 / 100;
        let gap = |text: Option<&str>| text.map_or("", |_| "  ");
        info!(
            "{}{}{host}  {player}  {outcome}  {}.{} ms{source}{}{}",
            member.unwrap_or_default(),
            gap(member),
            tenths / 10,
            tenths % 10,
            gap(why),
            why.unwrap_or_default()
        );
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        self.write("abandoned", "", None);
    }
}
