//! The compression, reconnect and logging layers.

mod compression;
mod filter;
mod logging;
mod reconnect;

pub use compression::{CompressionLayer, CompressionOptions};
pub use filter::FrameFilter;
pub use logging::{LinkLoggingLayer, RequestLoggingLayer};
pub use reconnect::{ReconnectLayer, ReconnectOptions};

use crate::{NoOptions, Registry};

/// Registers the layers of this module.
pub fn register(registry: &mut Registry) {
    registry.request_layer("logging", "Logs one line a resolve", |_: NoOptions, _| Ok(RequestLoggingLayer));
    registry.session_layer("reconnect", "Redials with backoff and fails over between nodes", |options, _| {
        ReconnectLayer::new(options)
    });
    registry.link_layer("logging", "Logs each upgrade and, at trace level, each frame", |_: NoOptions, _| {
        Ok(LinkLoggingLayer)
    });
    registry.link_layer("compression", "RFC 7692 permessage-deflate, on any transport", |options, _| {
        CompressionLayer::new(options)
    });
}
