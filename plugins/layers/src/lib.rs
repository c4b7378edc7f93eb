//! The deadline, cache, coalesce and retry layers for meshdog. Watchdogs and nodes use the same ones.

mod cache;
mod coalesce;
mod deadline;
mod retry;

pub use cache::CacheLayer;
pub use coalesce::CoalesceLayer;
pub use deadline::DeadlineLayer;
pub use retry::RetryLayer;

use meshdog_core::{NoOptions, Registry};

/// Registers the four layers.
pub fn register(registry: &mut Registry) {
    registry
        .request_layer("deadline", "Answers each caller before its time runs out", |_: NoOptions, _| Ok(DeadlineLayer));
    registry.request_layer("cache", "Answers a repeat from the resolve cache", |_: NoOptions, context| {
        Ok(CacheLayer(context.resolves()))
    });
    registry.request_layer("coalesce", "Lets identical requests share one trip", |_: NoOptions, _| Ok(CoalesceLayer));
    registry.request_layer("retry", "Asks again when a node is not ready yet", |_: NoOptions, _| Ok(RetryLayer));
}
