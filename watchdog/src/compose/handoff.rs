//! Resolves on this machine what a node could resolve only for itself.

use meshdog_core::layers::ReconnectLayer;
use meshdog_core::protocol::reason;
use meshdog_core::tower::Layer;
use meshdog_core::video::Scope;
use meshdog_core::{Answer, Dialler, Request, Resolver};
use std::sync::{Arc, OnceLock};
use tracing::debug;

/// `upstream`, with those requests going on to `local`, which is not dialled before one needs it.
pub fn to_embedded(upstream: Resolver, local: Dialler) -> Resolver {
    let own_scope = Scope::from(&local.urls()[0]);
    let connected = OnceLock::new();
    let local = Arc::new(move || connected.get_or_init(|| ReconnectLayer::default().layer(local.clone())).clone());
    upstream.wrap(move |request: Request, upstream| {
        let (local, own_scope) = (local.clone(), own_scope.clone());
        async move {
            let answer = upstream.handle(request.clone()).await?;
            let why = answer.message.str("reason").filter(|_| answer.scope != own_scope);
            let Some(why @ (reason::ADDRESS_BOUND | reason::HEADERS_REQUIRED)) = why.as_deref() else {
                return Ok(answer);
            };
            debug!("the node answered {why}; asking the embedded node");
            // It is cached among the answers of the node in use, since that is where a repeat will look.
            Ok(Answer { scope: answer.scope, ..local().handle(request).await? })
        }
    })
}
