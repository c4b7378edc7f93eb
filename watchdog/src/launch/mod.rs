//! `run -- COMMAND`: a game, with a watchdog for as long as it runs.
//!
//! The watchdog and the install are processes of their own, so that nothing which befalls them can reach the game, and
//! so that they can do without the libraries that Steam forces on it. Each ends when its stdin closes.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use meshdog_core::Result;
use meshdog_vrchat::install::Game;
use std::ffi::OsString;
use std::io;
use std::process::{ExitCode, Stdio};
use std::time::Duration;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio::time::timeout;

/// The hidden flag of `run` and `install` by which they are told that they run beside a game.
pub const BESIDE_GAME: &str = "beside-game";
/// How long the game is kept waiting for the watchdog.
const LONGEST_START: Duration = Duration::from_secs(2);
/// The watchdog gives its own tasks two seconds, and then saves its caches.
const LONGEST_STOP: Duration = Duration::from_secs(5);
/// As in a shell.
const CANNOT_RUN: u8 = 127;

/// Runs `game` to its end, and returns its exit code. `options` are meshdog's own, or `None` if they cannot be read.
pub async fn run(game: &[OsString], options: Option<Vec<OsString>>) -> Result<ExitCode> {
    let Some((program, arguments)) = game.split_first() else { return Ok(ExitCode::FAILURE) };
    let helpers = match options {
        Some(options) => start_helpers(&options, Game::launched_by(game)).await,
        None => Vec::new(),
    };
    let ended = system::run_to_end(Command::new(program).args(arguments)).await;
    let stop = async |mut helper: Child| timeout(LONGEST_STOP, helper.wait()).await;
    futures_util::future::join_all(helpers.into_iter().map(stop)).await;
    Ok(ended.map(meshdog_wrapper::exit_like).unwrap_or_else(|error| {
        eprintln!("error: cannot run {}: {error}", program.display());
        CANNOT_RUN.into()
    }))
}

/// For a helper: waits until the game has ended.
pub async fn game_ended() {
    let _ = tokio::io::stdin().read(&mut [0]).await;
}

async fn start_helpers(options: &[OsString], game: Option<Game>) -> Vec<Child> {
    let flag = format!("--{BESIDE_GAME}");
    let start = |arguments: &[&str], stdout: Stdio| {
        let mut command = Command::new(std::env::current_exe()?);
        system::leave_steam(&mut command);
        command.args(options).args(arguments).stdin(Stdio::piped()).stdout(stdout).kill_on_drop(true).spawn()
    };
    let mut watchdog = start(&["run", &flag], Stdio::piped());
    // It prints a line once callers can come.
    if let Some(stdout) = watchdog.as_mut().ok().and_then(|child| child.stdout.as_mut()) {
        let _ = timeout(LONGEST_START, stdout.read(&mut [0])).await;
    }
    let installer = game.map(|game| start(&["install", &flag, game.name()], io::stderr().into()));
    let warn = |error: &io::Error| eprintln!("warning: cannot start meshdog ({error}); the game starts without it");
    [watchdog].into_iter().chain(installer).flat_map(|started| started.inspect_err(warn)).collect()
}
