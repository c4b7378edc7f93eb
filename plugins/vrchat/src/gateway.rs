//! Decides whether VRChat may be answered with a gateway's URL.
//!
//! The wrapper reports the game's [`Conditions`], and asks for a direct URL unless they allow any host. This adds what
//! config says, and covers a wrapper that reports nothing.

use crate::hosts::covers;
use crate::install::find::native_vrchat;
use crate::install::record::Installs;
use crate::offer::{Advisor, Obstacle};
use futures_util::FutureExt;
use meshdog_core::{Answer, Context, Message, Request, Resolver, Result, Role};
use meshdog_wrapper::vrchat::{Conditions, FIELD};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const DIRECT_ONLY: &str = "direct_only";

/// When VRChat is given a gateway's URL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GatewayUse {
    /// Where the game is known to play it.
    #[default]
    Auto,
    /// Until the game refuses it in this instance. It is for a gateway whose host a world lists.
    Always,
    /// Never.
    Never,
}

/// Tells the game's requests from other callers'.
#[derive(Clone)]
pub struct GameRequests(Arc<State>);

#[derive(Default)]
struct State {
    /// Whether VRChat on this machine may have a wrapper.
    is_expected: AtomicBool,
    /// Each layer holds a clone.
    layers: Arc<()>,
}

impl GameRequests {
    pub fn new(context: &Context) -> Self {
        if context.role == Role::Watchdog && (Installs::new(&context.data_dir).exist() || native_vrchat().is_some()) {
            Self::expect(context);
        }
        Self(context.shared())
    }

    /// Notes that the game has a wrapper.
    pub fn expect(context: &Context) {
        context.shared::<State>().is_expected.store(true, Relaxed);
    }

    /// Does for a request on its way to a node what cannot be left undone in a config without the layer.
    pub fn settle_without_layer(&self, request: &mut Message) {
        if Arc::strong_count(&self.0.layers) > 1 {
            return;
        }
        if request.raw(FIELD).is_some() {
            request.remove(FIELD);
        } else if self.may_be_the_games(request) {
            request.set(DIRECT_ONLY, true);
        }
    }

    /// For a request that does not say. Only a wrapper sends a selector and has an original to fall back on.
    fn may_be_the_games(&self, request: &Message) -> bool {
        self.0.is_expected.load(Relaxed)
            && request.raw("vrchat_format_arg").is_some()
            && request.raw("patient").is_none()
    }
}

/// The part of the `playback` layer that sets `direct_only`.
pub struct GatewayPolicy {
    gateway_use: GatewayUse,
    game_requests: GameRequests,
    advisor: Advisor,
}

impl GatewayPolicy {
    pub fn new(gateway_use: GatewayUse, context: &Context) -> Self {
        Self { gateway_use, game_requests: GameRequests::new(context), advisor: Advisor::new(context) }
    }

    /// The conditions are taken out of each request, so that they reach no node and split no cache entry.
    pub fn apply(self: Arc<Self>, inner: Resolver) -> Resolver {
        let layer = self.game_requests.0.layers.clone();
        Resolver::from_fn(move |mut request: Request| {
            let _counted_while_this_lives = &layer;
            let message = request.message();
            let conditions = message.get::<Conditions>(FIELD);
            let is_the_games = if message.raw(FIELD).is_some() {
                request.message_mut().remove(FIELD);
                conditions.is_some()
            } else {
                self.game_requests.may_be_the_games(message)
            };
            match is_the_games {
                true => self.clone().resolve(request, conditions, inner.clone()).boxed(),
                false => inner.handle(request),
            }
        })
    }

    async fn resolve(
        self: Arc<Self>,
        mut request: Request,
        conditions: Option<Conditions>,
        inner: Resolver,
    ) -> Result<Answer> {
        if let Some(obstacle) = self.obstacle(conditions.as_ref()) {
            return self.resolve_directly(request, obstacle, &inner).await;
        }
        request.message_mut().remove(DIRECT_ONLY);
        let answer = inner.handle(request.clone()).await?;
        let url = answer.message.str("url").unwrap_or_default();
        if conditions.is_some_and(|it| it.refused_hosts.iter().any(|host| covers(host, &url))) {
            return self.resolve_directly(request, Obstacle::Refusal, &inner).await;
        }
        self.advisor.note_no_obstacle();
        Ok(answer)
    }

    async fn resolve_directly(&self, mut request: Request, obstacle: Obstacle, inner: &Resolver) -> Result<Answer> {
        request.message_mut().set(DIRECT_ONLY, true);
        let answer = inner.handle(request).await?;
        if let Some(height) = answer.message.get("offered_height") {
            self.advisor.note_offer(height, obstacle);
        }
        Ok(answer)
    }

    fn obstacle(&self, conditions: Option<&Conditions>) -> Option<Obstacle> {
        match (self.gateway_use, conditions) {
            (GatewayUse::Never, _) => Some(Obstacle::Config),
            (_, None) => Some(Obstacle::Wrapper),
            (GatewayUse::Always, Some(_)) => None,
            (GatewayUse::Auto, Some(conditions)) => Obstacle::in_game(conditions),
        }
    }
}
