//! The console and the log file.

mod file;
mod line;
mod spool;
pub mod text;

use file::LogFile;
use indicatif::ProgressBar;
use line::Lines;
use meshdog_core::Result;
use meshdog_core::config::{Name, Span};
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize};
use spool::Spool;
use std::io::Write;
use std::num::NonZeroU16;
use std::path::Path;
use std::sync::Arc;
use tracing::level_filters::LevelFilter;
use tracing::warn;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

/// Libraries whose debug lines are noise, and may quote headers.
const LIBRARIES: [&str; 8] = ["h2", "hyper", "notify", "redis", "reqwest", "rustls", "tokio", "tower"];

/// The table `[log]`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogConfig {
    #[serde(deserialize_with = "in_any_case")]
    console: Verbosity,
    #[serde(deserialize_with = "in_any_case")]
    file: Verbosity,
    #[serde(deserialize_with = "in_any_case")]
    format: Format,
    max_file_mib: NonZeroU16,
    max_files: NonZeroU16,
    max_age: Span,
}

fn in_any_case<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<T, D::Error> {
    T::deserialize(Name::deserialize(deserializer)?.to_string().into_deserializer())
}

impl Default for LogConfig {
    fn default() -> Self {
        const TEN: NonZeroU16 = NonZeroU16::new(10).unwrap();
        Self {
            console: Verbosity::Info,
            file: Verbosity::Debug,
            format: Format::Text,
            max_file_mib: TEN,
            max_files: TEN,
            max_age: Span::secs(7 * 24 * 3600),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verbosity {
    Off,
    Error,
    Warn,
    Info,
    Debug,
    Trace,
}

impl Verbosity {
    fn filter(self) -> LevelFilter {
        match self {
            Self::Off => LevelFilter::OFF,
            Self::Error => LevelFilter::ERROR,
            Self::Warn => LevelFilter::WARN,
            Self::Info => LevelFilter::INFO,
            Self::Debug => LevelFilter::DEBUG,
            Self::Trace => LevelFilter::TRACE,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Format {
    Text,
    Json,
}

/// Writes the last lines when it is dropped.
pub struct Logs(Vec<Arc<Spool>>);

impl Logs {
    /// For a command that keeps running: the console, and `<state_dir>/logs/<prefix>-<utc>.log`.
    pub fn with_file(config: LogConfig, state_dir: &Path, prefix: &'static str) -> Result<Self> {
        let (mut file, mut has_warned) = (LogFile::new(state_dir.join("logs"), prefix, config), false);
        let spool = Spool::start(move |lines, dropped| {
            if let Err(error) = file.write(lines)
                && !std::mem::replace(&mut has_warned, true)
            {
                warn!("cannot write the log in {} ({error}); going on without it", file.folder.display());
            }
            report_dropped(dropped, "the disk");
        })?;
        Self::install(config, Some((spool, config.file)), None)
    }

    /// For a command that does one thing: warnings only, unless more than the usual was asked for.
    /// `spinner` is told what is going on, such as an install.
    pub fn quiet(mut config: LogConfig, spinner: Option<ProgressBar>) -> Result<Self> {
        if config.console == Verbosity::Info {
            config.console = Verbosity::Warn;
        }
        Self::install(config, None, spinner)
    }

    fn install(config: LogConfig, file: Option<(Arc<Spool>, Verbosity)>, spinner: Option<ProgressBar>) -> Result<Self> {
        let console = Spool::start(|lines, dropped| {
            std::io::stderr().write_all(lines).ok();
            report_dropped(dropped, "the console");
        })?;
        let spools = file.iter().map(|(spool, _)| spool.clone()).chain([console.clone()]).collect();
        let most = file.as_ref().map_or(Verbosity::Info, |&(_, verbosity)| verbosity).max(config.console);
        let libraries = LIBRARIES.map(|library| (library, most.min(Verbosity::Warn).filter()));
        let targets = Targets::new().with_default(most.filter()).with_targets(libraries);
        let has_colour = console::colors_enabled_stderr();
        let lines = Lines { console: (console, config.console), file, spinner, format: config.format, has_colour };
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(lines).with(targets))?;
        Ok(Self(spools))
    }
}

impl Drop for Logs {
    fn drop(&mut self) {
        self.0.iter().for_each(|spool| spool.flush());
    }
}

fn report_dropped(lines: u64, sink: &str) {
    if lines > 0 {
        warn!("{lines} log lines were dropped while {sink} was blocked");
    }
}
