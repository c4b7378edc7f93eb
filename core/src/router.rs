//! Sends each request down its route.

use crate::config::Endpoint;
use crate::dispatcher::{Action, Dispatcher};
use crate::protocol::Role;
use crate::request::{Answer, Request, Resolver};
use crate::route::{Route, Routes};
use crate::session::watchdog::dialler::Dialler;
use anyhow::{Context, Result};
use async_trait::async_trait;
use std::sync::{Arc, OnceLock};
use tokio::time::timeout_at;

/// Makes a request service out of sessions, as `reconnect` does.
pub type SessionLayer = Arc<dyn Fn(Dialler) -> Resolver + Send + Sync>;

/// The sessions of one route. Nothing is dialled before it is needed, and its links close when it is dropped.
pub struct Sessions {
    dialler: Dialler,
    layer: Option<SessionLayer>,
    service: OnceLock<Resolver>,
}

impl Sessions {
    /// Without a `layer`, there is one session and no redial.
    pub fn new(dialler: Dialler, layer: Option<SessionLayer>) -> Self {
        Self { dialler, layer, service: OnceLock::new() }
    }

    fn service(&self) -> &Resolver {
        self.service.get_or_init(|| match &self.layer {
            Some(layer) => layer(self.dialler.clone()),
            None => self.dialler.clone().connect_once(),
        })
    }
}

/// What lies beneath a watchdog's request layers.
pub struct Router {
    routes: Routes,
    /// Those of each route, at its index.
    sessions: Vec<Arc<Sessions>>,
}

impl Router {
    /// A route for each of `lists`, of which the first is the usual one, and one for the embedded node wherever
    /// that is a fallback. `open` gives a route its sessions, which may be those of an earlier config.
    pub fn new(lists: &[&[Endpoint]], mut open: impl FnMut(&[Endpoint]) -> Result<Arc<Sessions>>) -> Result<Self> {
        let fallback_in = |urls: &[Endpoint]| urls.iter().position(Endpoint::is_embedded).filter(|&place| place > 0);
        let fallbacks = lists.iter().filter_map(|urls| fallback_in(urls).map(|place| &urls[place..=place]));
        let mut distinct = Vec::<&[Endpoint]>::new();
        for urls in lists.iter().copied().chain(fallbacks) {
            if !distinct.contains(&urls) {
                distinct.push(urls);
            }
        }
        let sessions = distinct.iter().map(|urls| open(urls)).collect::<Result<Vec<_>>>()?;
        let route = |index: usize, fallback| {
            Route::new(index, distinct[index].into(), sessions[index].dialler.link().clone(), fallback)
        };
        let with_fallback = |(index, urls): (usize, &&[Endpoint])| {
            let alone = fallback_in(urls).and_then(|place| distinct.iter().position(|it| *it == &urls[place..=place]));
            route(index, alone.map(|index| route(index, None)))
        };
        Ok(Self { routes: Routes(distinct.iter().enumerate().map(with_fallback).collect()), sessions })
    }

    /// Its routes.
    pub fn routes(&self) -> &Routes {
        &self.routes
    }

    /// Dials the usual route now, rather than at its first request.
    pub fn connect(&self) {
        self.sessions.first().map(|usual| usual.service());
    }

    /// A factory of sessions for the usual route.
    pub fn dialler(&self) -> Option<&Dialler> {
        self.sessions.first().map(|usual| &usual.dialler)
    }

    /// Asks the node of the request's route.
    pub async fn send(&self, request: Request) -> Result<Answer> {
        let sessions = request.route.as_ref().and_then(|route| self.sessions.get(route.index()));
        sessions.context("the request has no route")?.service().handle(request).await
    }

    /// What a watchdog does with `action`: serve it, or else send it to a node.
    pub fn entry_for(self: &Arc<Self>, action: Arc<dyn Action>) -> Arc<dyn Action> {
        match action.served_by() {
            Role::Watchdog if action.streams() => action,
            Role::Watchdog => Arc::new(WithinDeadline { action, router: None }),
            Role::Node => Arc::new(WithinDeadline { action, router: Some(self.clone()) }),
        }
    }
}

/// The request layers wrap only `resolve`, so this keeps the promise of a timely answer for other actions.
struct WithinDeadline {
    action: Arc<dyn Action>,
    /// Set if a node serves it.
    router: Option<Arc<Router>>,
}

#[async_trait]
impl Action for WithinDeadline {
    fn answers(&self) -> &'static [&'static str] {
        self.action.answers()
    }

    async fn serve(&self, request: Request, dispatcher: &Dispatcher) -> Result<Answer> {
        let deadline = request.deadline.at();
        let answer = async {
            match &self.router {
                Some(router) => router.send(request).await,
                None => self.action.serve(request, dispatcher).await,
            }
        };
        timeout_at(deadline, answer).await.unwrap_or_else(|_| Ok(Answer::too_late()))
    }
}
