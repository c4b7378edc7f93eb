use meshdog_core::video::{Policy, ResolveCache};
use meshdog_core::{Answer, Message, Request, Resolver, Result, Source};
use tower::Layer;

/// Answers a repeat from the resolve cache, and puts new answers there. Refusals are never cached.
#[derive(Clone)]
pub struct CacheLayer {
    /// Where answers are kept.
    pub resolves: ResolveCache,
    /// Applied again to each hit, which may have been stored under another policy or by another program.
    pub policy: Policy,
}

impl Layer<Resolver> for CacheLayer {
    type Service = Resolver;

    fn layer(&self, inner: Resolver) -> Resolver {
        let layer = self.clone();
        inner.wrap(move |request, inner| layer.clone().resolve(request, inner))
    }
}

impl CacheLayer {
    async fn resolve(self, request: Request, inner: Resolver) -> Result<Answer> {
        let is_playable = |hit: &Message| hit.str("url").is_some_and(|url| self.policy.check_playable(&url).is_ok());
        if let Some(hit) = self.resolves.get(&request).await.filter(is_playable) {
            return Ok(Answer { source: Source::Cached, ..hit.into() });
        }
        let answer = inner.handle(request.clone()).await?;
        if answer.is_resolved() && answer.source == Source::Fresh {
            self.resolves.put(&request, &answer).await;
        }
        Ok(answer)
    }
}
