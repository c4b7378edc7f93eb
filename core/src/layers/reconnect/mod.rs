//! A request service that outlives its sessions.

mod board;
mod plan;
mod supervisor;

use crate::config::Span;
use crate::protocol::reason;
use crate::{Answer, Dialler, Request, Resolver, Result};
use anyhow::ensure;
use board::Board;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use supervisor::Supervisor;
use tower::Layer;

/// How often a request is sent again after its link drops.
const RESENDS: usize = 2;

/// The options of [`ReconnectLayer`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReconnectOptions {
    /// The longest wait after a first failure, and the least time between dials that callers bring forward.
    pub min_backoff: Span,
    /// Where the doubling of that wait stops.
    pub max_backoff: Span,
}

impl Default for ReconnectOptions {
    fn default() -> Self {
        Self { min_backoff: Span::millis(250), max_backoff: Span::secs(30) }
    }
}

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
        let (board, in_use) = (Arc::new(Board::default()), dialler.context().shutdown.child_token());
        let supervisor = Supervisor::new(dialler, self.0, board.clone());
        tokio::spawn(in_use.clone().run_until_cancelled_owned(supervisor.run()));
        let in_use = in_use.drop_guard();
        Resolver::from_fn(move |request| {
            let _supervised_while_the_service_lives = &in_use;
            resolve(board.clone(), request)
        })
    }
}

async fn resolve(board: Arc<Board>, request: Request) -> Result<Answer> {
    for _ in 0..=RESENDS {
        let Some(session) = board.session().await else {
            return Ok(Answer::refusal(reason::SERVER_UNREACHABLE, "No node can be reached."));
        };
        if let Some(answer) = session.resolve(request.message()).await {
            return Ok(answer);
        }
    }
    Ok(Answer::refusal(reason::SERVER_UNREACHABLE, "The link to the node keeps dropping."))
}
