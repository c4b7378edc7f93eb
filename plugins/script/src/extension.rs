//! A script's constants and its hooks on links, as an extension.

use crate::call::{Call, Link};
use crate::program::{DeclaredExtension, Hook};
use crate::script::{Scripts, State, empty_map};
use crate::values::to_map;
use anyhow::{Result, ensure};
use meshdog_core::{Extension, Layouts, Message, Session};
use rhai::Dynamic;
use std::sync::Arc;
use tokio_util::sync::{CancellationToken, DropGuard};

#[derive(Clone)]
pub struct ScriptExtension {
    scripts: Arc<Scripts>,
    index: usize,
    declared: Arc<DeclaredExtension>,
    /// Once it is on a link: what its hooks reach, and what ends their timers with that link.
    started: Option<(Call, Arc<DropGuard>)>,
}

impl ScriptExtension {
    pub fn new(scripts: Arc<Scripts>, index: usize, declared: DeclaredExtension) -> Self {
        Self { scripts, index, declared: declared.into(), started: None }
    }

    /// Runs `hook`, if the script has it. Returns its value, and whether it consumed its message.
    fn run(
        &self,
        hook: Hook,
        session: &mut Session,
        arguments: impl FnOnce() -> Vec<Dynamic>,
    ) -> Option<(Dynamic, bool)> {
        let (call, _) = self.started.as_ref().filter(|(call, _)| call.script.program.defines(hook))?;
        let (returned, effects) = call.run_now(hook.name, arguments())?;
        effects.cancels.iter().for_each(|id| session.cancel(id));
        Some((returned, effects.consumes))
    }

    fn filter(&self, hook: Hook, session: &mut Session, message: Message) -> Option<Message> {
        match (self.run(hook, session, || vec![to_map(&message)]), &self.started) {
            (Some((_, true)), _) => None,
            (Some((returned, _)), Some((call, _))) => {
                call.message_in(hook.name, &returned, has_action).or(Some(message))
            }
            _ => Some(message),
        }
    }
}

fn has_action(message: &Message) -> Result<()> {
    ensure!(!message.action().is_empty(), "the message has no `action`");
    Ok(())
}

impl Extension for ScriptExtension {
    fn is_negotiated(&self) -> bool {
        self.declared.is_negotiated
    }

    fn hello(&self, hello: &mut Message) {
        hello.fill_from(&self.declared.hello);
    }

    fn welcome(&self, welcome: &mut Message) {
        welcome.fill_from(&self.declared.welcome);
    }

    fn layouts(&self, layouts: &mut Layouts) -> Result<()> {
        self.declared.add_layouts(layouts)
    }

    fn started(&mut self, session: &mut Session, hello: &Message, welcome: &Message) {
        let script = &self.scripts.all[self.index];
        let closed = CancellationToken::new();
        let link = Link { outbox: session.outbox(), state: State::new(empty_map()).into(), closed: closed.clone() };
        script.links(session.role()).add(session.outbox());
        let call = Call { link: Some(link.into()), ..Call::new(script, session.role()) };
        self.started = Some((call, closed.drop_guard().into()));
        self.run(Hook::CONNECTED, session, || vec![to_map(hello), to_map(welcome)]);
    }

    fn incoming(&mut self, session: &mut Session, message: Message) -> Option<Message> {
        self.filter(Hook::INCOMING, session, message)
    }

    fn outgoing(&mut self, session: &mut Session, message: Message) -> Option<Message> {
        self.filter(Hook::OUTGOING, session, message)
    }

    fn abandoned(&mut self, session: &mut Session, id: &str) {
        self.run(Hook::ABANDONED, session, || vec![id.into()]);
    }
}
