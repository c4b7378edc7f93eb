//! The compression, reconnect and logging layers.

mod compression;
mod logging;
mod reconnect;

pub use crate::filter::FrameFilter;
pub use compression::{CompressionLayer, CompressionOptions};
pub use logging::LinkLoggingLayer;
pub use reconnect::{ReconnectLayer, ReconnectOptions};

use crate::config::NoOptions;
use crate::registry::Registry;

/// Registers the layers of this module.
pub fn register(registry: &mut Registry) {
    registry.session_layer("reconnect", "Redials with backoff and fails over between nodes", |options, _| {
        ReconnectLayer::new(options)
    });
    registry.link_layer("logging", "Logs each upgrade and, at trace level, each frame", |_: NoOptions, _| {
        Ok(LinkLoggingLayer)
    });
    registry.link_layer("compression", "RFC 7692 permessage-deflate, on any transport", |options, _| {
        CompressionLayer::new(options)
    });
    registry.link_features("compression", &["v3_compression"]);
}
