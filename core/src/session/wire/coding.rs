//! Between messages and frames, in the format that a link has agreed on.

use crate::codec::Format;
use crate::message::{Layouts, Message};
use crate::protocol::Role;
use crate::transport::{Frame, FrameKind};
use anyhow::{Result, bail};
use tracing::warn;

/// The node sent Binary where only JSON was agreed.
#[derive(Debug, thiserror::Error)]
#[error("the node sent a Binary frame on a json link")]
pub struct UnexpectedBinary;

pub struct Coding {
    role: Role,
    /// `None` for the JSON that every peer reads.
    format: Option<Format>,
    is_agreed: bool,
}

impl Coding {
    pub fn new(role: Role) -> Self {
        Self { role, format: None, is_agreed: false }
    }

    pub fn agree(&mut self, format: Option<Format>) {
        self.format = format;
        self.is_agreed = true;
    }

    pub fn uses_layouts(&self) -> bool {
        self.format.as_ref().is_some_and(|format| format.codec.frame_kind() == FrameKind::Binary)
    }

    pub fn encode(&mut self, message: Message, layouts: &Layouts) -> Frame {
        if self.role == Role::Node
            && let Some(format) = &self.format
            && layouts.get(&message.action()).is_some()
        {
            match format.codec.encode(&message, layouts) {
                Ok(payload) => return Frame::new(format.codec.frame_kind(), payload),
                Err(error) => warn!("{} cannot encode a message ({error:#}); this link now gets json", format.name),
            }
            self.format = None;
        }
        Frame::new(FrameKind::Text, message.into_json())
    }

    pub fn decode(&self, frame: &Frame, layouts: &Layouts) -> Result<Message> {
        let is_watchdog = self.role == Role::Watchdog;
        let format = self.format.as_ref().filter(|format| is_watchdog && format.codec.frame_kind() == frame.kind);
        match (format.map(|format| format.codec.decode(&frame.payload, layouts)), frame.kind) {
            (Some(Ok(message)), _) => Ok(message),
            (_, FrameKind::Text) => Message::parse(&frame.payload),
            (Some(error), _) => error,
            (None, _) if is_watchdog && self.is_agreed => bail!(UnexpectedBinary),
            (None, _) => bail!("it is Binary, and only Text is read here"),
        }
    }
}
