//! The VRChat integration for meshdog: it puts the wrapper in place of the game's yt-dlp and keeps it there, lets
//! a wrapper under Proton reach the watchdog, and learns from the game's log which URLs did not play.

mod companion;
mod feedback;
pub mod install;
mod keeper;
pub mod log;
mod playback;
mod port;
#[cfg(feature = "testkit")]
pub mod testkit;

use meshdog_core::tower::layer::layer_fn;
use meshdog_core::{NoOptions, Registry};
use playback::Playback;
use std::sync::Arc;

/// Adds the companion `vrchat`, the request layer `playback` and the extension `playback_feedback`.
pub fn register(registry: &mut Registry) {
    let playback = Arc::new(Playback::default());
    let shared = playback.clone();
    registry.companion(
        "vrchat",
        "After `meshdog install`, keeps the wrapper in place and follows VRChat's log",
        move |_: NoOptions, _| Ok(companion::VrChat(shared.clone())),
    );
    let shared = playback.clone();
    registry.request_layer(
        "playback",
        "Leaves a source to the original yt-dlp for a minute after it failed to play",
        move |_: NoOptions, _| {
            let playback = shared.clone();
            Ok(layer_fn(move |inner| playback.clone().guard(inner)))
        },
    );
    registry.extension(
        "playback_feedback",
        "Tells a node how its URLs played, so that it forgets those that did not",
        move |_: NoOptions, context| Ok(feedback::Feedback::new(playback.clone(), context)),
    );
}

/// Runs file work off the runtime.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> meshdog_core::Result<T> {
    Ok(tokio::task::spawn_blocking(work).await?)
}
