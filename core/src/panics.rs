//! Turns a plugin's panic into an error, and logs it with the plugin's name.

use crate::sync::lock;
use crate::throttle::Throttle;
use anyhow::Result;
use futures_util::FutureExt;
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{LazyLock, Mutex};

/// A plugin panicked. That has been logged.
#[derive(Debug, thiserror::Error)]
#[error("the plugin {plugin} panicked: {cause}")]
pub struct Panicked {
    plugin: String,
    cause: String,
}

/// Calls into the plugin called `plugin`.
pub fn guard<T>(plugin: &str, call: impl FnOnce() -> T) -> Result<T, Panicked> {
    catch_unwind(AssertUnwindSafe(call)).map_err(|panic| report(plugin, &*panic))
}

/// Awaits a future of the plugin called `plugin`. It allocates nothing.
pub fn guard_future<F: Future>(plugin: &str, future: F) -> impl Future<Output = Result<F::Output, Panicked>> {
    AssertUnwindSafe(future).catch_unwind().map(move |outcome| outcome.map_err(|panic| report(plugin, &*panic)))
}

fn report(plugin: &str, panic: &(dyn Any + Send)) -> Panicked {
    static REPORTS: LazyLock<Mutex<Throttle>> = LazyLock::new(Mutex::default);
    let cause = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
    let panicked = Panicked { plugin: plugin.into(), cause: cause.unwrap_or("it gave no message").into() };
    if lock(&REPORTS).allows() {
        tracing::error!("{panicked}");
    }
    panicked
}
