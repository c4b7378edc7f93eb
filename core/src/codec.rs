//! Wire formats.

use crate::message::{Layouts, Message};
use crate::transport::FrameKind;
use anyhow::Result;
use std::sync::Arc;

/// A wire format for the messages that a node sends after its welcome and, under one of
/// `protocol.subprotocols`, for those that the watchdog sends too.
///
/// A codec is handed the [`Layouts`] of the link, so a new action changes no codec. Control messages and
/// actions without a layout travel as JSON and never reach `encode`.
///
/// Neither method may panic, whatever it is given. An error from `decode` drops that frame and keeps the link,
/// unless it is a [`CodecFault`]. After any error from `encode`, the node speaks JSON on that link.
///
/// - `decode` gives back each field that has a slot, with its value: an empty string, a zero and `false` are not
///   null, and an integer keeps its 64 bits. A field without a slot may be lost.
/// - Config and extensions add slots and actions, which may hold any JSON value. A codec that cannot carry one
///   returns an error from `encode`, and never leaves it out.
/// - The peer's layout may be shorter or longer, and the slots that both know are still read. An action that has no
///   layout here is an error, or is read under its own name.
/// - Bad input, such as a payload that is cut short, is an error or some message, and never a [`CodecFault`].
pub trait Codec: Send + Sync + 'static {
    /// The kind of frame that carries this format.
    fn frame_kind(&self) -> FrameKind {
        FrameKind::Binary
    }

    /// For a binary format with state, such as a table of what has been sent: a codec in its first state.
    ///
    /// Each end of a link takes one to encode with and another to decode with, and each sees the frames of its
    /// direction once and in order. Any error from its `decode` is a [`CodecFault`], as the ends no longer agree.
    fn for_link(&self) -> Option<Box<dyn Codec>> {
        None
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
