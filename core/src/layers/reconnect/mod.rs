//! A request service that outlives its sessions.

mod plan;
mod supervisor;

use crate::config::Span;
use crate::protocol::reason;
use crate::{Answer, Dialler, OpenSession, Request, Resolver, Result};
use anyhow::ensure;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use supervisor::{Supervisor, View};
use tokio::sync::watch;
use tokio::time::Instant;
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
        ensure!(
            options.min_backoff <= options.max_backoff,
            "`min_backoff` is longer than `max_backoff`"
        );
        Ok(Self(options))
    }
}

impl Layer<Dialler> for ReconnectLayer {
    type Service = Resolver;

    fn layer(&self, dialler: Dialler) -> Resolver {
        let (view, waiting) = (watch::Sender::new(View::default()), watch::Sender::new(0));
        let upstream = Arc::new(Upstream { view: view.subscribe(), waiting });
        tokio::spawn(Supervisor::new(dialler, self.0, view, upstream.waiting.subscribe()).run());
        Resolver::from_fn(move |request| upstream.clone().resolve(request))
    }
}

/// The callers' side of the supervisor.
struct Upstream {
    view: watch::Receiver<View>,
    /// How many callers wait for a session.
    waiting: watch::Sender<usize>,
}

impl Upstream {
    async fn resolve(self: Arc<Self>, request: Request) -> Result<Answer> {
        for _ in 0..=RESENDS {
            let current = self.view.borrow().open_session();
            let session = match current {
                Some(session) => session,
                None => match Box::pin(self.wait_for_session()).await {
                    Some(session) => session,
                    None => {
                        return Ok(Answer::refusal(
                            reason::SERVER_UNREACHABLE,
                            "No node can be reached.",
                        ));
                    }
                },
            };
            if let Some(answer) = session.resolve(request.message()).await {
                return Ok(answer);
            }
        }
        Ok(Answer::refusal(reason::SERVER_UNREACHABLE, "The link to the node keeps dropping."))
    }

    /// The next session, or `None` once every URL has failed a dial that began after this call.
    async fn wait_for_session(&self) -> Option<OpenSession> {
        let (since, mut view) = (Instant::now(), self.view.clone());
        let _waiting = Waiting::new(&self.waiting);
        let mut session = None;
        let settled = view.wait_for(|view| {
            session = view.open_session();
            session.is_some() || view.all_failed_since >= Some(since)
        });
        settled.await.ok()?;
        session
    }
}

struct Waiting<'a>(&'a watch::Sender<usize>);

impl<'a> Waiting<'a> {
    fn new(count: &'a watch::Sender<usize>) -> Self {
        count.send_modify(|count| *count += 1);
        Self(count)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}
