//! The VRChat integration for meshdog. It puts the wrapper in place of the game's yt-dlp, and of Resonite's, and keeps
//! it there; lets a wrapper under Proton reach the watchdog; gives the game a gateway's URL only where it will play;
//! and learns from the game's log which URLs did not play.

mod activity;
mod companion;
mod doctor;
mod feedback;
mod follower;
mod gateway;
mod hosts;
pub mod install;
mod keeper;
pub mod log;
mod offer;
mod playback;
mod port;
#[cfg(feature = "testkit")]
pub mod testkit;

use gateway::{GatewayPolicy, GatewayUse};
use meshdog_core::tower::layer::layer_fn;
use meshdog_core::{NoOptions, Registry};
use playback::Playback;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// `[plugins.playback]`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PlaybackOptions {
    gateway: GatewayUse,
}

/// Adds the companion `vrchat`, the request layer `playback` and the extension `playback_feedback`.
pub fn register(registry: &mut Registry) {
    registry.companion(
        "vrchat",
        "After `meshdog install`, keeps the wrapper in place and follows VRChat's log",
        |_: NoOptions, _| Ok(companion::VrChat),
    );
    registry.doctor("vrchat", |_: NoOptions, inspection| doctor::check(inspection));
    registry.request_layer(
        "playback",
        "Gives VRChat a gateway's URL only where it plays, and for a minute no URL for a source that failed",
        |options: PlaybackOptions, context| {
            let playback = context.shared::<Playback>();
            let policy = Arc::new(GatewayPolicy::new(options.gateway, context));
            Ok(layer_fn(move |inner| playback.clone().guard(policy.clone().apply(inner))))
        },
    );
    registry.extension(
        "playback_feedback",
        "Tells a node how its URLs played, so that it forgets those that did not",
        |_: NoOptions, context| Ok(feedback::Feedback::new(context)),
    );
}
