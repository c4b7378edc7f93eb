use futures_util::FutureExt;
use meshdog_core::{Answer, Request, Resolver};
use tokio::time::timeout_at;
use tower::Layer;

/// Answers `client_deadline_exceeded` when a request's deadline passes, and drops the work beneath.
#[derive(Clone, Copy, Debug)]
pub struct DeadlineLayer;

impl Layer<Resolver> for DeadlineLayer {
    type Service = Resolver;

    fn layer(&self, inner: Resolver) -> Resolver {
        Resolver::from_fn(move |request: Request| {
            let too_late = |_| Ok(Answer::too_late());
            timeout_at(request.deadline.at(), inner.handle(request)).map(move |answer| answer.unwrap_or_else(too_late))
        })
    }
}
