//! The hook `start`, as a companion.

use crate::call::{Asker, Call};
use crate::program::Hook;
use crate::script::Scripts;
use anyhow::Result;
use futures_util::future::join_all;
use meshdog_core::{Companion, Dispatcher, async_trait};
use std::sync::Arc;

pub struct ScriptCompanion(pub Arc<Scripts>);

#[async_trait]
impl Companion for ScriptCompanion {
    async fn run(&self, dispatcher: Dispatcher) -> Result<()> {
        let context = dispatcher.context().clone();
        let asker = Arc::new(Asker { dispatcher, parent: None, allowance: u32::MAX.into() });
        let scripts = self.0.all.iter().filter(|script| script.program.defines(Hook::START));
        let calls =
            Vec::from_iter(scripts.map(|it| Call { asker: Some(asker.clone()), ..Call::new(it, context.role) }));
        let starts = calls.iter().map(|call| call.run(Hook::START.name, Vec::new()));
        context.shutdown.run_until_cancelled(join_all(starts)).await;
        // Their timers last for as long as the scripts are held.
        context.shutdown.cancelled().await;
        Ok(())
    }
}
