//! The table `[plugins.script]`.

use anyhow::Result;
use meshdog_core::config::{List, Settings, Span, UserPath};
use serde::{Deserialize, Serialize};
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// As it is written. See [`paths`].
    pub file: List<PathBuf>,
    pub limits: Limits,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Of one call.
    pub steps: NonZeroU32,
    /// Of one call. A step on a large value takes long, so steps alone do not bound it.
    pub time: Span,
    /// Of one value, of a script's variables together, and of one link's state.
    pub memory_mib: NonZeroU16,
    /// Those of one script that have yet to end.
    pub timers: NonZeroU32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            steps: const { NonZeroU32::new(100_000).unwrap() },
            time: Span::millis(250),
            memory_mib: const { NonZeroU16::new(8).unwrap() },
            timers: const { NonZeroU32::new(4096).unwrap() },
        }
    }
}

impl Limits {
    pub fn memory(&self) -> usize {
        usize::from(self.memory_mib.get()) << 20
    }
}

/// The files that the table at `key` names. A `List` does not know which config file a relative path starts at.
pub fn paths(settings: &Settings, key: &str) -> Result<Vec<UserPath>> {
    #[derive(Deserialize)]
    struct Table<T> {
        file: T,
    }
    let many = settings.section(key).map(|table: Table<_>| table.file);
    many.or_else(|_| settings.section(key).map(|table: Table<_>| vec![table.file]))
}
