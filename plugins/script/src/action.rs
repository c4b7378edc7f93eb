//! The functions `serve_NAME`, `pipe_NAME` and `cost_NAME`, as the action `NAME`.

use crate::call::{Asker, Call};
use crate::program::DeclaredAction;
use crate::script::Scripts;
use crate::values::{returned_message, to_map};
use anyhow::Result;
use meshdog_core::protocol::{action, reason};
use meshdog_core::{Action, Answer, Dispatcher, Message, Request, Role, async_trait};
use std::sync::Arc;
use tokio::time::timeout_at;

pub struct ScriptAction {
    pub scripts: Arc<Scripts>,
    pub index: usize,
    pub declared: DeclaredAction,
}

impl ScriptAction {
    fn call(&self) -> Call {
        Call::new(&self.scripts.all[self.index], self.declared.served_by)
    }

    /// Anything but a refusal gets the action that the caller's watchdog waits for.
    fn answer(&self, fields: Message) -> Message {
        if fields.action() == action::FALLBACK_NATIVE {
            return fields;
        }
        let mut answer = Message::new(self.declared.answers[0]);
        answer.fill_from(&fields);
        answer
    }
}

#[async_trait]
impl Action for ScriptAction {
    fn answers(&self) -> &'static [&'static str] {
        self.declared.answers
    }

    fn served_by(&self) -> Role {
        self.declared.served_by
    }

    fn cost(&self, request: &Message) -> u32 {
        let price = |function: &String| self.call().run_now(function, vec![to_map(request)])?.0.as_int().ok();
        self.declared.cost.as_ref().and_then(price).map_or(1, |cost| u32::try_from(cost.max(1)).unwrap_or(u32::MAX))
    }

    async fn serve(&self, request: Request, dispatcher: &Dispatcher) -> Result<Answer> {
        let function = &self.declared.serve;
        let arguments = vec![to_map(request.message())];
        let deadline = request.deadline.at();
        // A node makes no more requests for a client than it has counted against that client's limits.
        let allowance = if self.served_by() == Role::Node { request.cost } else { u32::MAX };
        let progress = Some(request.progress.clone());
        let asker = Asker { dispatcher: dispatcher.clone(), parent: Some(request), allowance: allowance.into() };
        let call = Call { progress, asker: Some(asker.into()), ..self.call() };

        let Ok(returned) = timeout_at(deadline, call.run(function, arguments)).await else {
            return Ok(Answer::too_late());
        };
        let read = |value| returned_message(&value).inspect_err(|fault| call.script.complain_of(function, fault)).ok();
        Ok(match returned.and_then(read) {
            Some(fields) => self.answer(fields.unwrap_or_default()).into(),
            None => Answer::refusal(reason::INTERNAL_ERROR, "A script failed; the log says why."),
        })
    }
}
