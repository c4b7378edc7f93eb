//! The watchdog sends `{"action":"resolve_cancel","id":…}`, and the node drops that request without an answer.

use meshdog_core::{Extension, Message, Session};

pub const NAME: &str = "resolve_cancel";

#[derive(Clone)]
pub struct ResolveCancel;

impl Extension for ResolveCancel {
    fn abandoned(&mut self, session: &mut Session, id: &str) {
        session.send(Message::new(NAME).with_str("id", id));
    }

    fn incoming(&mut self, session: &mut Session, message: Message) -> Option<Message> {
        if message.action() != NAME {
            return Some(message);
        }
        session.cancel(&message.id()?);
        None
    }
}
