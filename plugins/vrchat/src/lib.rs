//! The VRChat integration for meshdog.

use meshdog_core::tower::layer::util::Identity;
use meshdog_core::{Companion, Desk, Extension, NoOptions, Registry, Result, async_trait};

/// Adds the companion `vrchat`, the request layer `playback` and the extension `playback_feedback`.
pub fn register(registry: &mut Registry) {
    registry.companion("vrchat", "Not built yet", |_: NoOptions, _| Ok(Unbuilt));
    registry.request_layer("playback", "Not built yet", |_: NoOptions, _| Ok(Identity::new()));
    registry.extension("playback_feedback", "Not built yet", |_: NoOptions, _| Ok(Unbuilt));
}

#[derive(Clone)]
struct Unbuilt;

impl Extension for Unbuilt {}

#[async_trait]
impl Companion for Unbuilt {
    async fn run(&self, _: Desk) -> Result<()> {
        Ok(())
    }
}
