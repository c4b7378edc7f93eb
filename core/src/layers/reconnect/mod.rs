//! A request service that outlives its sessions.

mod schedule;
mod slot;
mod supervisor;

pub use schedule::ReconnectOptions;

use crate::protocol::reason;
use crate::request::{Answer, Request, Resolver};
use crate::session::watchdog::dialler::Dialler;
use anyhow::{Result, ensure};
use slot::SessionSlot;
use std::sync::Arc;
use supervisor::Supervisor;
use tower::Layer;

/// How often a request is sent again after its link drops.
const RESENDS: usize = 2;

/// Keeps a session open to the most preferred node that works, and sends requests again when a link drops.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReconnectLayer(ReconnectOptions);

impl ReconnectLayer {
    /// Checks the options.
    pub fn new(options: ReconnectOptions) -> Result<Self> {
        ensure!(options.min_backoff <= options.max_backoff, "`min_backoff` is longer than `max_backoff`");
        Ok(Self(options))
    }
}

impl Layer<Dialler> for ReconnectLayer {
    type Service = Resolver;

    fn layer(&self, dialler: Dialler) -> Resolver {
        let slot = Arc::new(SessionSlot::default());
        let in_use = dialler.context().shutdown.child_token();
        let supervisor = Supervisor::new(dialler, self.0, slot.clone());
        tokio::spawn(in_use.clone().run_until_cancelled_owned(supervisor.run()));
        let in_use = in_use.drop_guard();
        Resolver::from_fn(move |request| {
            let _supervised_while_the_service_lives = &in_use;
            resolve(slot.clone(), request)
        })
    }
}

async fn resolve(slot: Arc<SessionSlot>, request: Request) -> Result<Answer> {
    for _ in 0..=RESENDS {
        let Some(session) = slot.session().await else {
            return Ok(Answer::refusal(reason::SERVER_UNREACHABLE, "No node can be reached."));
        };
        if let Some(answer) = session.ask(&request).await {
            return Ok(answer);
        }
    }
    Ok(Answer::refusal(reason::SERVER_UNREACHABLE, "The link to the node keeps dropping."))
}
