//! Where settings come from.

use super::{ENV_PREFIX, Settings};
use anyhow::Result;
use figment::providers::Env;
use std::path::PathBuf;

/// The sources of a process's settings, which can be read again.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// The config file.
    pub file: Option<PathBuf>,
    /// Each `KEY=VALUE` from the command line.
    pub assignments: Vec<String>,
}

impl Sources {
    /// Reads the file, then the `MESHDOG_SECTION__KEY` variables, then the assignments. This blocks.
    pub fn read(&self) -> Result<Settings> {
        let from_file = self.file.iter().try_fold(Settings::default(), |settings, file| settings.with_file(file))?;
        let merged = |secrets: &[String]| {
            let keys: Vec<_> = secrets.iter().filter_map(|name| name.strip_prefix(ENV_PREFIX)).collect();
            let settings = Settings(from_file.0.clone().merge(Env::prefixed(ENV_PREFIX).ignore(&keys).split("__")));
            self.assignments.iter().try_fold(settings, |settings, assignment| settings.with_assignment(assignment))
        };
        // A variable that holds a secret is no setting, even if its name starts like one.
        let settings = merged(&[])?;
        match settings.secret_variables() {
            secrets if secrets.is_empty() => Ok(settings),
            secrets => merged(&secrets),
        }
    }
}
