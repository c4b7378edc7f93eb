//! The media gateway: it joins a picture to a sound that the site keeps apart, and relays streams that need headers,
//! so that a player gets one URL that plays.
//!
//! A request passes from `serve` through the `catalog` to a `playback`, which reads its `video` from the `cache` and
//! the `site`.

mod cache;
mod catalog;
mod doctor;
mod fault;
mod gateway;
mod listener;
mod metrics;
mod node;
mod options;
mod playback;
pub mod playlist;
mod records;
mod resources;
mod running;
mod serve;
mod site;
mod sniff;
mod ticket;
mod video;

pub use fault::Fault;
pub use gateway::MediaGateway;
pub use options::{Limits, Listen, Options};

use meshdog_core::Registry;

/// Adds the gateway `gateway`.
pub fn register(registry: &mut Registry) {
    registry.gateway("gateway", "Joins picture and sound, and relays streams that need headers", MediaGateway::new);
    registry.doctor("gateway", doctor::check);
}
