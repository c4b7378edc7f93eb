//! The hooks `request` and `answer`, as a request layer.

use crate::call::Call;
use crate::program::Hook;
use crate::script::Scripts;
use crate::values::to_map;
use anyhow::{Result, ensure};
use meshdog_core::protocol::action;
use meshdog_core::tower::Layer;
use meshdog_core::{Answer, Message, Request, Resolver, Role};
use std::sync::Arc;

pub struct ScriptLayer {
    pub scripts: Arc<Scripts>,
    pub role: Role,
}

/// The first script is outermost.
impl Layer<Resolver> for ScriptLayer {
    type Service = Resolver;

    fn layer(&self, inner: Resolver) -> Resolver {
        let role = self.role;
        (0..self.scripts.all.len()).rev().fold(inner, |inner, index| {
            let scripts = self.scripts.clone();
            inner.wrap(move |request: Request, inner| {
                let call = Call { progress: Some(request.progress.clone()), ..Call::new(&scripts.all[index], role) };
                resolve(call, request, inner)
            })
        })
    }
}

async fn resolve(call: Call, mut request: Request, inner: Resolver) -> Result<Answer> {
    let program = &call.script.program;
    if program.defines(Hook::REQUEST)
        && let Some(returned) = call.run(Hook::REQUEST.name, vec![to_map(request.message())]).await
        && let Some(message) = call.message_in(Hook::REQUEST.name, &returned, check_request_or_answer)
    {
        if message.action() != action::RESOLVE {
            return Ok(message.into());
        }
        *request.message_mut() = message;
    }
    if !program.defines(Hook::ANSWER) {
        return inner.handle(request).await;
    }
    let mut answer = inner.handle(request.clone()).await?;
    if let Some(returned) = call.run(Hook::ANSWER.name, vec![to_map(request.message()), to_map(&answer.message)]).await
        && let Some(message) = call.message_in(Hook::ANSWER.name, &returned, check_answer)
    {
        answer.message = message;
    }
    Ok(answer)
}

fn check_request_or_answer(message: &Message) -> Result<()> {
    if message.action() != action::RESOLVE {
        return check_answer(message);
    }
    ensure!(message.str("url").is_some(), "the request has no `url`");
    Ok(())
}

fn check_answer(message: &Message) -> Result<()> {
    let is_resolved = message.action() == action::RESOLVED;
    ensure!(is_resolved || message.action() == action::FALLBACK_NATIVE, "make an answer with `resolved` or `refuse`");
    ensure!(!is_resolved || message.str("url").is_some(), "the answer has no `url`");
    Ok(())
}
