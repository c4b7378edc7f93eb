//! The commands that set a player's machine up: `install`, `uninstall` and `doctor`.

use crate::compose::Setup;
use meshdog_core::Result;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    /// `setup` is an error if the config is wrong, which `doctor` reports like any other problem.
    pub async fn run(self, _setup: Result<Setup>) -> Result<ExitCode> {
        match self {}
    }
}
