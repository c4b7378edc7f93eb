//! `init`: writes a first config file.

use super::config_file::{COMMENTED_DEFAULTS, Search};
use super::output::print;
use super::schema;
use crate::compose::Setup;
use crate::library::users_config;
use anyhow::{Context, ensure};
use meshdog_core::Result;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

const SCHEMA_FILE: &str = "meshdog.schema.json";

/// `named` is the value of `--config`.
pub fn run(setup: &Setup, named: Option<PathBuf>) -> Result<()> {
    let path = named.clone().or_else(users_config).context("there is no config folder; name a file with --config")?;
    ensure!(!path.exists(), "{} already exists; it was left as it is", path.display());
    let schema = format!("{:#}\n", schema::of(setup)?);
    let write = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path.with_file_name(SCHEMA_FILE), schema)?;
        write!(File::create_new(&path)?, "#:schema ./{SCHEMA_FILE}\n{COMMENTED_DEFAULTS}")
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    print(format_args!("Wrote {}, and {SCHEMA_FILE} beside it for your editor.", path.display()))?;
    Search::new(named).tell_of_hidden();
    Ok(())
}
