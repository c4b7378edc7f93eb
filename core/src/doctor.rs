//! What plugins tell `meshdog doctor` and `meshdog install`.

use crate::config::Settings;
use crate::context::Context;
use futures_util::future::LocalBoxFuture;
use serde::de::DeserializeOwned;
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

/// What a plugin's check or install step is given, beside its options.
#[derive(Clone)]
pub struct Inspection {
    /// The process. Its `role` says whether a watchdog or a node is being checked.
    pub context: Context,
    /// Whether the config has the watchdog, or the node that is being checked, run the plugin.
    pub is_in_use: bool,
    /// Where that process's pipe is.
    pub pipe: PathBuf,
    /// Whether it answers there.
    pub is_running: bool,
}

/// One plugin's part in a command.
#[derive(Clone)]
pub struct Step {
    /// The plugin's name.
    pub plugin: &'static str,
    run: Arc<Run>,
}

type Run = dyn Fn(&Settings, Inspection) -> anyhow::Result<Report> + Send + Sync;
type Report = LocalBoxFuture<'static, Vec<Finding>>;

impl Step {
    pub(crate) fn new<O: DeserializeOwned, F: Future<Output = Vec<Finding>> + 'static>(
        plugin: &'static str,
        run: impl Fn(O, Inspection) -> F + Send + Sync + 'static,
    ) -> Self {
        let key = format!("plugins.{plugin}");
        Self { plugin, run: Arc::new(move |settings, it| Ok(Box::pin(run(settings.section(&key)?, it)))) }
    }

    /// Runs it, with its options from `settings`.
    pub async fn run(&self, settings: &Settings, inspection: Inspection) -> Vec<Finding> {
        match (self.run)(settings, inspection) {
            Ok(report) => report.await,
            Err(error) => vec![Finding::failure(self.plugin, error)],
        }
    }
}

/// One line of a report.
#[derive(Clone, Debug)]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// What it is about, in a word.
    pub topic: &'static str,
    /// What was found and, for a failure, how to mend it.
    pub text: String,
}

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// All is well.
    Ok,
    /// The user should know, and may have meant it.
    Note,
    /// Something needs mending, and the command fails.
    Failure,
}

impl Finding {
    /// See [`Severity::Ok`].
    pub fn ok(topic: &'static str, text: impl Display) -> Self {
        Self { severity: Severity::Ok, topic, text: format!("{text:#}") }
    }

    /// See [`Severity::Note`].
    pub fn note(topic: &'static str, text: impl Display) -> Self {
        Self { severity: Severity::Note, ..Self::ok(topic, text) }
    }

    /// See [`Severity::Failure`].
    pub fn failure(topic: &'static str, text: impl Display) -> Self {
        Self { severity: Severity::Failure, ..Self::ok(topic, text) }
    }
}
