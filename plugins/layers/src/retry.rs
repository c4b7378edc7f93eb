use meshdog_core::fields::refusal::RETRY_AFTER_MS;
use meshdog_core::protocol::reason;
use meshdog_core::{Answer, Request, Resolver, Result};
use std::time::Duration;
use tokio::time::{Instant, sleep};
use tower::Layer;

/// The pause before each retry, unless the node names one.
const PAUSES_MS: [u64; 2] = [750, 2250];

/// Asks again after `discovery_in_progress`, twice at most and while the deadline allows.
#[derive(Clone, Copy, Debug)]
pub struct RetryLayer;

impl Layer<Resolver> for RetryLayer {
    type Service = Resolver;

    fn layer(&self, inner: Resolver) -> Resolver {
        inner.wrap(resolve)
    }
}

async fn resolve(request: Request, inner: Resolver) -> Result<Answer> {
    for usual in PAUSES_MS {
        let answer = inner.handle(request.clone()).await?;
        if answer.reason().as_deref() != Some(reason::DISCOVERY_IN_PROGRESS) {
            return Ok(answer);
        }
        let pause = Duration::from_millis(RETRY_AFTER_MS.get(&answer.message).unwrap_or(usual));
        if pause >= request.deadline.at().saturating_duration_since(Instant::now()) {
            return Ok(answer);
        }
        Box::pin(sleep(pause)).await;
    }
    inner.handle(request).await
}
