//! The table `[log]`.

use meshdog_core::config::{Name, Span};
use meshdog_core::lock;
use serde::de::IntoDeserializer;
use serde::{Deserialize, Deserializer, Serialize};
use std::num::NonZeroU16;
use std::sync::{Arc, Mutex};
use tracing::level_filters::LevelFilter;

/// The table `[log]`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogConfig {
    #[serde(deserialize_with = "in_any_case")]
    pub(super) console: Verbosity,
    #[serde(deserialize_with = "in_any_case")]
    pub(super) file: Verbosity,
    #[serde(deserialize_with = "in_any_case")]
    pub(super) format: Format,
    pub(super) max_file_mib: NonZeroU16,
    pub(super) max_files: NonZeroU16,
    pub(super) max_age: Span,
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
    pub fn filter(self) -> LevelFilter {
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
pub enum Format {
    Text,
    Json,
}

/// The config in force. Clones share it.
#[derive(Clone)]
pub struct LiveConfig(Arc<Mutex<LogConfig>>);

impl LiveConfig {
    pub fn new(config: LogConfig) -> Self {
        Self(Arc::new(Mutex::new(config)))
    }

    pub fn get(&self) -> LogConfig {
        *lock(&self.0)
    }

    pub fn set(&self, config: LogConfig) {
        *lock(&self.0) = config;
    }
}
