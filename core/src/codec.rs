//! Wire formats.

use crate::message::{Layouts, Message};
use crate::transport::FrameKind;
use anyhow::Result;
use std::sync::Arc;

/// A wire format for the messages that a node sends after its welcome.
///
/// A codec is handed the [`Layouts`] of the link, so a new action changes no codec. Control messages and
/// actions without a layout travel as JSON and never reach `encode`.
///
/// Neither method may panic, whatever it is given. An error from `decode` drops that frame and keeps the link,
/// unless it is a [`CodecFault`]. After any error from `encode`, the node speaks JSON on that link.
pub trait Codec: Send + Sync + 'static {
    /// The kind of frame that carries this format.
    fn frame_kind(&self) -> FrameKind {
        FrameKind::Binary
    }

    /// The payload of the frame for `message`.
    fn encode(&self, message: &Message, layouts: &Layouts) -> Result<Vec<u8>>;

    /// The message in a frame's payload.
    fn decode(&self, payload: &[u8], layouts: &Layouts) -> Result<Message>;
}

/// The codec itself failed, rather than its input. The watchdog reconnects without this format and sends the
/// waiting requests again.
#[derive(Debug, thiserror::Error)]
#[error("the codec failed: {0}")]
pub struct CodecFault(pub String);

/// A wire format.
#[derive(Clone)]
pub struct Format {
    /// What it is called on the wire.
    pub name: String,
    /// The plugin that provides it.
    pub plugin: &'static str,
    /// Its codec.
    pub codec: Arc<dyn Codec>,
}

/// Wire formats, in order of preference.
pub type Formats = Vec<Format>;
