//! Each array gains a last slot: a map of the fields that have no slot of their own, or null.

use meshdog_core::{Extension, Layouts, Message, Result, Role, Session};

pub const NAME: &str = "extra_fields";

#[derive(Clone)]
pub struct ExtraFields;

impl Extension for ExtraFields {
    fn layouts(&self, layouts: &mut Layouts) -> Result<()> {
        let actions: Vec<String> = layouts.actions().map(Into::into).collect();
        actions.iter().try_for_each(|action| layouts.add(action, &[NAME]))
    }

    fn outgoing(&mut self, session: &mut Session, mut message: Message) -> Option<Message> {
        if session.role() == Role::Node
            && session.uses_layouts()
            && let Some(layout) = session.layouts().get(&message.action())
        {
            let mut extra = Message::default();
            let slotless = message.fields().filter(|(name, _)| layout.slots().all(|slot| slot != name));
            slotless.for_each(|(name, _)| extra.copy_from(&message, &name));
            if extra.fields().next().is_some() {
                message.set(NAME, extra);
            }
        }
        Some(message)
    }

    fn incoming(&mut self, session: &mut Session, mut message: Message) -> Option<Message> {
        if session.role() == Role::Watchdog
            && let Some(extra) = message.raw(NAME).map(Message::parse)
        {
            message.remove(NAME);
            message.fill_from(&extra.unwrap_or_default());
        }
        Some(message)
    }
}
