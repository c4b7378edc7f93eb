//! The extensions that are switched on for one link.

use crate::extension::{Extension, Outbox, Session};
use crate::message::{Layouts, Message};
use crate::protocol::{Role, action};
use crate::session::dialect::Dialect;
use anyhow::Result;

/// Outgoing messages meet the extensions in order and incoming ones in reverse, so that they nest.
pub struct Hooks {
    pub session: Session,
    extensions: Vec<(&'static str, Box<dyn Extension>)>,
}

impl Hooks {
    pub fn new(role: Role, outbox: Outbox) -> Self {
        let session = Session { role, uses_layouts: false, layouts: Layouts::default(), outbox, cancelled: Vec::new() };
        Self { session, extensions: Vec::new() }
    }

    pub fn start(&mut self, dialect: &Dialect, hello: &Message, welcome: &Message) -> Result<()> {
        self.extensions = dialect.agree(hello, welcome);
        self.extensions.iter().try_for_each(|(_, extension)| extension.layouts(&mut self.session.layouts))?;
        self.extensions.iter_mut().for_each(|(_, extension)| extension.started(&mut self.session, hello, welcome));
        Ok(())
    }

    pub fn names(&self) -> Vec<String> {
        self.extensions.iter().map(|&(name, _)| name.into()).collect()
    }

    pub fn outgoing(&mut self, message: Message) -> Option<Message> {
        if matches!(&*message.action(), action::PING | action::PONG) {
            return Some(message);
        }
        self.extensions.iter_mut().try_fold(message, |message, (_, it)| it.outgoing(&mut self.session, message))
    }

    pub fn incoming(&mut self, message: Message) -> Option<Message> {
        self.extensions.iter_mut().try_rfold(message, |message, (_, it)| it.incoming(&mut self.session, message))
    }

    pub fn abandoned(&mut self, id: &str) {
        self.extensions.iter_mut().for_each(|(_, extension)| extension.abandoned(&mut self.session, id));
    }

    /// The requests that extensions have cancelled since the last call.
    pub fn take_cancelled(&mut self) -> Vec<String> {
        std::mem::take(&mut self.session.cancelled)
    }
}
