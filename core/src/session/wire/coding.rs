//! Between messages and frames, in the format that a link has agreed on.

use crate::codec::{Codec, CodecFault, Format};
use crate::message::{Layouts, Message};
use crate::panics::guard;
use crate::protocol::{MAX_MESSAGE_BYTES, Role};
use crate::transport::{Frame, FrameKind};
use anyhow::{Result, bail, ensure};
use tracing::warn;

/// The node sent Binary where only JSON was agreed.
#[derive(Debug, thiserror::Error)]
#[error("the node sent a Binary frame on a json link")]
pub struct UnexpectedBinary;

pub struct Coding {
    role: Role,
    /// Whether the watchdog sends in the negotiated format too.
    pub is_symmetric: bool,
    /// `None` for the JSON that every peer reads.
    outgoing: Option<Direction>,
    incoming: Option<Direction>,
    is_agreed: bool,
}

/// The negotiated format, in one direction of a link.
struct Direction {
    format: Format,
    /// Used in place of the format's own, if that has state.
    own_codec: Option<Box<dyn Codec>>,
}

impl Coding {
    pub fn new(role: Role) -> Self {
        Self { role, is_symmetric: false, outgoing: None, incoming: None, is_agreed: false }
    }

    pub fn agree(&mut self, format: Option<Format>) -> Result<()> {
        let direction = |is_formatted: bool| format.clone().filter(|_| is_formatted).map(Direction::new).transpose();
        self.outgoing = direction(self.is_symmetric || self.role == Role::Node)?;
        self.incoming = direction(self.is_symmetric || self.role == Role::Watchdog)?;
        self.is_agreed = true;
        Ok(())
    }

    pub fn uses_layouts(&self) -> bool {
        let from_node = if self.role == Role::Node { &self.outgoing } else { &self.incoming };
        from_node.as_ref().is_some_and(|direction| direction.frame_kind() == FrameKind::Binary)
    }

    pub fn encode(&mut self, message: Message, layouts: &Layouts) -> Frame {
        if let Some(outgoing) = &self.outgoing
            && let Some(layout) = layouts.get(&message.action())
            // A caller's own fields always reach the node, so a request with one that has no slot stays JSON.
            && (self.role == Role::Node || message.fields().all(|(name, _)| layout.slots().any(|slot| slot == name)))
        {
            match outgoing.encode(&message, layouts) {
                Ok(payload) => return Frame::new(outgoing.frame_kind(), payload),
                Err(error) => {
                    warn!("{} cannot encode a message ({error:#}); this link now gets json", outgoing.format.name);
                }
            }
            self.outgoing = None;
        }
        Frame::new(FrameKind::Text, message.into_json())
    }

    pub fn decode(&self, frame: &Frame, layouts: &Layouts) -> Result<Message> {
        let incoming = self.incoming.as_ref().filter(|incoming| incoming.frame_kind() == frame.kind);
        match (incoming.map(|incoming| incoming.decode(&frame.payload, layouts)), frame.kind) {
            (Some(Ok(message)), _) => Ok(message),
            (_, FrameKind::Text) => Message::parse(&frame.payload),
            (Some(error), _) => error,
            (None, _) if self.role == Role::Watchdog && self.is_agreed => bail!(UnexpectedBinary),
            (None, _) => bail!("it is Binary, and only Text is read here"),
        }
    }
}

impl Direction {
    fn new(format: Format) -> Result<Self> {
        Ok(Self { own_codec: guard(format.plugin, || format.codec.for_link())?, format })
    }

    fn frame_kind(&self) -> FrameKind {
        self.format.codec.frame_kind()
    }

    fn codec(&self) -> &dyn Codec {
        self.own_codec.as_deref().unwrap_or(&*self.format.codec)
    }

    fn encode(&self, message: &Message, layouts: &Layouts) -> Result<Vec<u8>> {
        let payload = guard(self.format.plugin, || self.codec().encode(message, layouts))??;
        // Such a frame is never sent, so the peer's state would fall behind ours.
        ensure!(self.own_codec.is_none() || payload.len() <= MAX_MESSAGE_BYTES, "it is over 4 MiB");
        Ok(payload)
    }

    fn decode(&self, payload: &[u8], layouts: &Layouts) -> Result<Message> {
        match guard(self.format.plugin, || self.codec().decode(payload, layouts)) {
            Ok(Err(error)) if self.own_codec.is_some() => bail!(CodecFault(format!("{error:#}"))),
            Ok(decoded) => decoded,
            Err(panicked) => bail!(CodecFault(panicked.to_string())),
        }
    }
}
