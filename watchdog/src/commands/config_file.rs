//! Finding the config file, and writing a first one.

use super::output::print;
use crate::library::users_config;
use anyhow::Context;
use meshdog_core::Result;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

const NAME: &str = "config.toml";
const COMMENTED_DEFAULTS: &str = include_str!("../../config.toml");

pub fn find() -> Option<PathBuf> {
    // Any low-integrity program can write to LocalLow, and a config can name programs to run.
    let is_trusted = |folder: &PathBuf| !(cfg!(windows) && meshdog_wrapper::paths::is_in_local_low(folder));
    let here = std::env::current_dir().ok().filter(is_trusted).map(|folder| folder.join(NAME));
    here.into_iter().chain(users_config()).find(|path| path.exists())
}

pub fn describe(file: Option<&Path>) -> String {
    file.map_or("the defaults (`meshdog init` writes a config file)".into(), |file| file.display().to_string())
}

pub fn init(path: Option<&Path>) -> Result<()> {
    let path = path
        .map(PathBuf::from)
        .or_else(users_config)
        .context("there is no config folder; name a file with --config")?;
    anyhow::ensure!(!path.exists(), "{} already exists; it was left as it is", path.display());
    let write = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        File::create_new(&path)?.write_all(COMMENTED_DEFAULTS.as_bytes())
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    print(format_args!("Wrote {}", path.display()))
}
