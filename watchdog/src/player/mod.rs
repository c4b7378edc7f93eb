//! The commands that set a player's machine up: `install`, `uninstall` and `doctor`.
//!
//! Each does one thing at a time, so its file work blocks nothing.

mod doctor;
pub mod double_click;
mod findings;
mod install;

use crate::compose::{Config, Setup};
use crate::launch::{BESIDE_GAME, game_ended};
use crate::target::Target;
use findings::Findings;
use meshdog_core::Result;
use std::path::PathBuf;
use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Put the wrapper in place of VRChat's and Resonite's yt-dlp, and fetch a yt-dlp for the watchdog if it has none
    Install {
        /// VRChat's Tools folder, or Resonite's RuntimeData [default: every one that can be found]
        #[arg(long, value_name = "DIR")]
        tools_dir: Option<PathBuf>,
        /// The wrapper [default: the meshdog-ytdlp beside this program]
        #[arg(long, value_name = "FILE")]
        wrapper: Option<PathBuf>,
        #[arg(long = BESIDE_GAME, hide = true)]
        starting_game: Option<String>,
    },
    /// Put each game's own yt-dlp back
    Uninstall {
        /// VRChat's Tools folder, or Resonite's RuntimeData [default: every one that has the wrapper]
        #[arg(long, value_name = "DIR")]
        tools_dir: Option<PathBuf>,
    },
    /// Check the config, the pipe, each node, yt-dlp and the install, and say how to mend each problem
    Doctor(Target),
}

impl Command {
    /// `setup` is an error if the config is wrong, which `doctor` reports like any other problem.
    pub async fn run(self, setup: Result<Setup>, source: &str) -> Result<ExitCode> {
        let mut findings = Findings::new(!matches!(self, Self::Doctor(_)));
        match self {
            Self::Install { starting_game: Some(game), .. } => {
                let setup = setup?;
                tokio::select! {
                    installed = install::install_beside(&game, &setup, &findings) => installed?,
                    () = game_ended() => {}
                }
            }
            Self::Install { tools_dir, wrapper, .. } => {
                install::install(&setup?, tools_dir, wrapper, &mut findings).await?;
            }
            Self::Uninstall { tools_dir } => {
                // A broken config must not trap anyone.
                let config = setup.map(|setup| setup.config).unwrap_or_else(|error| {
                    findings.warn("config", format!("{error:#}; going by the defaults"));
                    Config::default()
                });
                install::uninstall(&config, tools_dir, &mut findings).await?;
            }
            Self::Doctor(target) => doctor::run(setup, source, target, &mut findings).await,
        }
        Ok(findings.exit_code())
    }
}
