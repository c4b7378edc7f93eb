//! The action `resolve`, and the wrapper's notices, as a watchdog serves them.

use super::fields::URL;
use super::fields::resolve::{V2, YTDLP_ARGS};
use super::gateway::Gateway;
use super::history::History;
use super::policy::Policy;
use super::resolve_cache::ResolveCache;
use super::rules::Rules;
use crate::config::Endpoint;
use crate::context::Context;
use crate::dispatcher::{Action, Dispatcher, not_a_request};
use crate::fields::refusal::REASON;
use crate::hosts::host_of;
use crate::message::Message;
use crate::protocol::{action, reason};
use crate::request::{Answer, Request, Resolver};
use crate::route::{Routes, Scope};
use crate::router::Router;
use anyhow::{Result, anyhow};
use async_trait::async_trait;
use std::sync::Arc;
use tracing::debug;

/// The refusals whose cause may be a node's own, so that the embedded node may do better.
pub const WORTH_A_TRY_AT_HOME: [&str; 4] =
    [reason::ALL_CONFIGS_FAILED, reason::NODE_BUSY, reason::ADDRESS_BOUND, reason::HEADERS_REQUIRED];

/// What a wrapper sends. `resolve` applies `rules`, which choose among `routes`, and has `layers` answer.
pub fn watchdog_actions(
    rules: Rules,
    routes: Routes,
    layers: Resolver,
    context: &Context,
) -> Vec<(&'static str, Arc<dyn Action>)> {
    vec![
        (action::RESOLVE, Arc::new(Resolve { rules: rules.clone(), routes, layers, history: context.shared() })),
        ("og_fallback_notify", Arc::new(OriginalRan)),
        ("wrapper_og_failed", Arc::new(OriginalFailed { rules, resolves: context.resolves() })),
    ]
}

struct Resolve {
    rules: Rules,
    routes: Routes,
    layers: Resolver,
    history: Arc<History>,
}

#[async_trait]
impl Action for Resolve {
    fn answers(&self) -> &'static [&'static str] {
        &[action::RESOLVED]
    }

    async fn serve(&self, mut request: Request, dispatcher: &Dispatcher) -> Result<Answer> {
        if request.message().id().is_none() {
            return Ok(not_a_request(&anyhow!("its `id` is not a string")).into());
        }
        if URL.text(request.message()).is_empty() {
            return Ok(not_a_request(&anyhow!("its `url` is not a string")).into());
        }
        let mut answer = match self.route(&mut request) {
            Ok(()) => Answer::or_internal_error(self.layers.handle(request.clone()).await),
            Err(refusal) => refusal.into(),
        };
        dispatcher.context().monitor.answered(&answer, request.received.elapsed());
        self.history.record(&request, &mut answer);
        Ok(answer)
    }
}

impl Resolve {
    fn route(&self, request: &mut Request) -> Result<(), Message> {
        if let Some(urls) = self.rules.apply(request)? {
            request.route = self.routes.to(urls).cloned();
        }
        if YTDLP_ARGS.is_in(request.message()) {
            let last_resort = request.route.as_ref().map(|route| route.fallback().unwrap_or(route));
            let at_home = last_resort.filter(|route| route.urls().first().is_some_and(Endpoint::is_embedded)).cloned();
            let why = "Only the embedded node gives yt-dlp's JSON, and `embedded:` is not among the upstream URLs.";
            request.route = Some(at_home.ok_or_else(|| Message::refusal(reason::ORIGINAL, why))?);
        }
        Ok(())
    }
}

/// What lies beneath a watchdog's request layers: it follows a request's route, and checks the URL that comes back.
pub fn route_service(router: Arc<Router>, policy: Policy, gateway: Option<Arc<dyn Gateway>>) -> Resolver {
    let service = Arc::new(RouteService { router, policy, gateway });
    Resolver::from_fn(move |request| service.clone().resolve(request))
}

struct RouteService {
    router: Arc<Router>,
    policy: Policy,
    gateway: Option<Arc<dyn Gateway>>,
}

impl RouteService {
    async fn resolve(self: Arc<Self>, mut request: Request) -> Result<Answer> {
        request.exchange.is_versioned = V2.iter().any(|field| request.message().raw(field).is_some());
        let mut answer = self.router.send(request.clone()).await?;
        if let Some(home) = request.route.as_ref().and_then(|route| route.fallback())
            && answer.scope != Scope::default()
            && let Some(why) = answer.reason().filter(|why| WORTH_A_TRY_AT_HOME.contains(&&**why))
        {
            debug!("the node answered {why}; asking the embedded node");
            request.route = Some(home.clone());
            answer = Box::pin(self.router.send(request.clone())).await?;
        }
        // An answer that holds yt-dlp's JSON gives a player no URL.
        if answer.is_resolved()
            && !YTDLP_ARGS.is_in(request.message())
            && let Err(fault) = self.check(&URL.text(&answer.message))
        {
            let why = format!("The node's URL was not used: {fault}.");
            answer.message = Message::refusal(reason::RESOLVED_URL_REJECTED, &why);
        }
        Ok(answer)
    }

    fn check(&self, url: &str) -> Result<(), &'static str> {
        let is_ours = || self.gateway.as_ref().is_some_and(|gateway| gateway.serves(url));
        self.policy.check_playable(url).or_else(|fault| if is_ours() { Ok(()) } else { Err(fault) })
    }
}

struct OriginalRan;

#[async_trait]
impl Action for OriginalRan {
    fn answers(&self) -> &'static [&'static str] {
        &[]
    }

    async fn serve(&self, notice: Request, _: &Dispatcher) -> Result<Answer> {
        let url = URL.text(notice.message());
        let why = REASON.text(notice.message());
        debug!("{}: the wrapper ran the original yt-dlp ({why})", host_of(&url).unwrap_or("?"));
        Ok(Message::default().into())
    }
}

struct OriginalFailed {
    rules: Rules,
    resolves: ResolveCache,
}

#[async_trait]
impl Action for OriginalFailed {
    fn answers(&self) -> &'static [&'static str] {
        &[]
    }

    /// The notice's `error_preview` is not logged, since the original quotes the URL's secrets in it.
    async fn serve(&self, notice: Request, _: &Dispatcher) -> Result<Answer> {
        let url = URL.text(notice.message());
        let rewritten = self.rules.find(&url).and_then(|ruling| ruling.rewritten);
        self.resolves.evict(rewritten.as_deref().unwrap_or(&url)).await;
        debug!("{}: the original yt-dlp failed too", host_of(&url).unwrap_or("?"));
        Ok(Message::default().into())
    }
}
