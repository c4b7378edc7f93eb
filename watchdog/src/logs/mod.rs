//! The console and the log file.

mod clock;
mod config;
mod file;
mod line;
mod spool;
pub mod text;

pub use config::LogConfig;

use config::{LiveConfig, Verbosity};
use file::LogFile;
use indicatif::ProgressBar;
use line::Lines;
use meshdog_core::Result;
use spool::Spool;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use tracing::warn;
use tracing_subscriber::layer::SubscriberExt;

/// Writes the last lines when it is dropped.
pub struct Logs {
    config: LiveConfig,
    spools: Vec<Arc<Spool>>,
}

impl Logs {
    /// For a command that keeps running: the console, and `<state_dir>/logs/<prefix>-<utc>.log`.
    pub fn with_file(config: LogConfig, state_dir: &Path, prefix: &'static str) -> Result<Self> {
        let mut file = LogFile::new(state_dir.join("logs"), prefix);
        let mut has_warned = false;
        let config = LiveConfig::new(config);
        let file_config = config.clone();
        let spool = Spool::start(move |lines, dropped| {
            if let Err(error) = file.write(lines, file_config.get())
                && !std::mem::replace(&mut has_warned, true)
            {
                warn!("cannot write the log in {} ({error}); going on without it", file.folder.display());
            }
            report_dropped(dropped, "the disk");
        })?;
        Self::install(config, Some(spool), None)
    }

    /// For a command that does one thing: warnings only, unless more than the usual was asked for.
    /// `spinner` is told what is going on, such as an install.
    pub fn quiet(mut config: LogConfig, spinner: Option<ProgressBar>) -> Result<Self> {
        if config.console == Verbosity::Info {
            config.console = Verbosity::Warn;
        }
        // There is no file, and the spinner takes the lines at this level.
        config.file = Verbosity::Info;
        Self::install(LiveConfig::new(config), None, spinner)
    }

    /// Puts `config` in force from the next line.
    pub fn apply(&self, config: LogConfig) {
        self.config.set(config);
        tracing::callsite::rebuild_interest_cache();
    }

    fn install(config: LiveConfig, file: Option<Arc<Spool>>, spinner: Option<ProgressBar>) -> Result<Self> {
        let console = Spool::start(|lines, dropped| {
            std::io::stderr().write_all(lines).ok();
            report_dropped(dropped, "the console");
        })?;
        let spools = file.iter().chain([&console]).cloned().collect();
        let has_colour = console::colors_enabled_stderr();
        let lines = Lines { config: config.clone(), console, file, spinner, has_colour };
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(lines))?;
        Ok(Self { config, spools })
    }
}

impl Drop for Logs {
    fn drop(&mut self) {
        self.spools.iter().for_each(|spool| spool.flush());
    }
}

fn report_dropped(lines: u64, sink: &str) {
    if lines > 0 {
        warn!("{lines} log lines were dropped while {sink} was blocked");
    }
}

#[test]
fn a_new_config_changes_the_level_and_the_format() {
    let folder = tempfile::tempdir().unwrap();
    let first = LogConfig { console: Verbosity::Off, file: Verbosity::Warn, ..LogConfig::default() };
    let logs = Logs::with_file(first, folder.path(), "test").unwrap();
    let log = |step: &str| {
        tracing::debug!("marked {step}");
        tracing::debug!(target: "hyper::proto", "marked library");
    };
    log("hidden");
    logs.apply(LogConfig { file: Verbosity::Debug, ..first });
    log("text");
    logs.apply(LogConfig { file: Verbosity::Debug, format: config::Format::Json, ..first });
    log("json");
    logs.apply(first);
    log("hidden");
    warn!("the end");

    let read = || {
        let file = std::fs::read_dir(folder.path().join("logs")).ok()?.next()?.ok()?;
        std::fs::read_to_string(file.path()).ok().filter(|written| written.contains("the end"))
    };
    let flush_and_read = |_| {
        logs.spools[0].flush();
        read()
    };
    let written = (0..60).find_map(flush_and_read).unwrap();
    let marked = Vec::from_iter(written.lines().filter(|line| line.contains("marked")));
    assert!(
        matches!(marked[..], [text, json] if text.ends_with(" DEBUG marked text") && json.starts_with('{')),
        "{written}"
    );
}
