//! The hook `engine`.

use crate::call::Call;
use crate::program::Hook;
use crate::script::Scripts;
use crate::values::{returned_message, to_map};
use anyhow::{Result, ensure};
use meshdog_core::fields::refusal::{PUBLIC_MESSAGE, REASON};
use meshdog_core::names::Names;
use meshdog_core::protocol::action;
use meshdog_core::video::{Job, Media, Outcome};
use meshdog_core::{Engine, Role, async_trait};
use rhai::Dynamic;
use std::sync::Arc;

/// A job that waits holds nothing but its own memory.
const CONCURRENCY: usize = 4096;

static REASONS: Names = Names::new();

pub struct ScriptEngine(pub Arc<Scripts>);

#[async_trait]
impl Engine for ScriptEngine {
    async fn resolve(&self, job: &Job) -> Outcome {
        // The answer to such a job is yt-dlp's JSON, which a URL cannot stand in for.
        if job.dump_json.is_some() {
            return Outcome::Pass(None);
        }
        for script in self.0.all.iter().filter(|script| script.program.defines(Hook::ENGINE)) {
            let call = Call { progress: Some(job.progress.clone()), ..Call::new(script, Role::Node) };
            match call.run(Hook::ENGINE.name, vec![to_map(&job.request)]).await.map(outcome) {
                Some(Ok(Some(outcome))) => return outcome,
                Some(Err(fault)) => script.complain_of(Hook::ENGINE.name, fault),
                _ => {}
            }
        }
        Outcome::Pass(None)
    }

    fn concurrency(&self) -> usize {
        CONCURRENCY
    }
}

fn outcome(returned: Dynamic) -> Result<Option<Outcome>> {
    let Some(answer) = returned_message(&returned)? else { return Ok(None) };
    if answer.action() == action::FALLBACK_NATIVE {
        let reason = REASONS.keep(&REASON.text(&answer))?;
        return Ok(Some(Outcome::Refused { reason, message: PUBLIC_MESSAGE.text(&answer).into() }));
    }
    let media = Media::read(&answer);
    ensure!(answer.action() == action::RESOLVED && !media.url.is_empty(), "make an answer with `resolved` or `refuse`");
    Ok(Some(media.into()))
}
