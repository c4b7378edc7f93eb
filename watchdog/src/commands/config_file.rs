//! Finding the config file.

use crate::compose::{Config, Setup};
use crate::library::users_config;
use meshdog_core::config::Settings;
use meshdog_core::files;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

const NAME: &str = "config.toml";
pub const COMMENTED_DEFAULTS: &str = include_str!("../../config.toml");

/// The config file to use, and those that it was chosen over.
#[derive(Default)]
pub struct Search {
    pub file: Option<PathBuf>,
    /// The user's own, if the one in the working folder comes before it.
    hidden: Option<PathBuf>,
    /// Whether the one in the working folder is another program's.
    has_passed_over: bool,
}

impl Search {
    /// `named` is the value of `--config`.
    pub fn new(named: Option<PathBuf>) -> Self {
        if named.is_some() {
            return Self { file: named, ..Self::default() };
        }
        // Any low-integrity program can write to LocalLow, and a config can name programs to run.
        let is_trusted = |folder: &PathBuf| !(cfg!(windows) && meshdog_wrapper::paths::is_in_local_low(folder));
        let here = std::env::current_dir().ok().filter(is_trusted).map(|folder| folder.join(NAME));
        let own = users_config().filter(|path| path.exists());
        let is_own = |path: &Path| own.as_ref().is_some_and(|own| own.canonicalize().ok() == path.canonicalize().ok());
        let Some(here) = here.filter(|path| path.is_file() && !is_own(path)) else {
            return Self { file: own, ..Self::default() };
        };
        // One that cannot be read may be ours, and its mistake must then be reported.
        let keys = files::read_text(&here).ok().and_then(|text| text.parse::<toml::Table>().ok());
        match keys.is_some_and(|keys| if keys.is_empty() { own.is_some() } else { are_foreign(&keys) }) {
            true => Self { file: own, hidden: None, has_passed_over: true },
            false => Self { file: Some(here), hidden: own, has_passed_over: false },
        }
    }

    pub fn describe(&self) -> String {
        let remark =
            if self.has_passed_over { format!("; ./{NAME} has none of meshdog's keys") } else { String::new() };
        match &self.file {
            Some(file) => format!("{}{remark}", file.display()),
            None => format!("the defaults (`meshdog init` writes a config file){remark}"),
        }
    }

    pub fn tell_of_hidden(&self) {
        if let Some(hidden) = &self.hidden {
            eprintln!("note: ./{NAME} is in use, and hides your own {}", hidden.display());
        }
    }
}

/// Many programs have a `[log]` or a `[cache]`, so beside a strange key such a table counts only by what is in it.
/// A slip of one letter still counts, since a node that passed over its own config would run without its tokens.
fn are_foreign(keys: &toml::Table) -> bool {
    let mut ours = serde_json::to_value(Config::default()).unwrap_or_default();
    ours["plugins"] = json!({});
    if keys.keys().all(|key| meant_by(key, &ours).is_some()) {
        return false;
    }
    for plugin in Setup::new(Settings::default(), |_| {}).iter().flat_map(|setup| setup.registry.plugins()) {
        ours["plugins"][plugin.name] = Value::Null;
    }
    !keys.iter().any(|(key, value)| match meant_by(key, &ours) {
        Some(table @ Value::Object(_)) => {
            value.as_table().is_some_and(|inner| inner.keys().any(|key| table.get(key.to_lowercase()).is_some()))
        }
        known => known.is_some(),
    })
}

fn meant_by<'a>(key: &str, ours: &'a Value) -> Option<&'a Value> {
    let is_meant = |name: &str| strsim::osa_distance(name, &key.to_lowercase()) <= 1;
    ours.as_object()?.iter().find(|(name, _)| is_meant(name)).map(|(_, value)| value)
}
