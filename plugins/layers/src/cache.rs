use meshdog_core::request::Source;
use meshdog_core::video::ResolveCache;
use meshdog_core::{Answer, Request, Resolver, Result};
use tower::Layer;

/// Answers a repeat from the resolve cache, and puts new answers there. Refusals are never cached.
#[derive(Clone)]
pub struct CacheLayer(pub ResolveCache);

impl Layer<Resolver> for CacheLayer {
    type Service = Resolver;

    fn layer(&self, inner: Resolver) -> Resolver {
        let resolves = self.0.clone();
        inner.wrap(move |request, inner| resolve(resolves.clone(), request, inner))
    }
}

async fn resolve(resolves: ResolveCache, request: Request, inner: Resolver) -> Result<Answer> {
    if let Some(hit) = resolves.get(&request).await {
        return Ok(hit);
    }
    let answer = inner.handle(request.clone()).await?;
    if answer.is_resolved() && answer.source == Source::Fresh {
        resolves.put(&request, &answer).await;
    }
    Ok(answer)
}
