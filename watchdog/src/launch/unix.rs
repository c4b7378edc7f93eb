//! Running a game on Unix, where Steam's command lasts for as long as the game does.

use rustix::process::{Pid, Signal, kill_process};
use std::env;
use std::io::{self, IsTerminal};
use std::process::ExitStatus;
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

/// A request to stop is passed on, and it is for the game to decide.
pub async fn run_to_end(game: &mut Command) -> io::Result<ExitStatus> {
    let mut terminations = signal(SignalKind::terminate())?;
    let mut hang_ups = signal(SignalKind::hangup())?;
    let mut interrupts = signal(SignalKind::interrupt())?;
    let mut child = game.spawn()?;
    loop {
        let signal = tokio::select! {
            status = child.wait() => return status,
            _ = terminations.recv() => Signal::TERM,
            _ = hang_ups.recv() => Signal::HUP,
            // A terminal sends Ctrl-C to the game itself.
            _ = interrupts.recv(), if !io::stderr().is_terminal() => Signal::INT,
        };
        if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = kill_process(pid, signal);
        }
    }
}

/// Steam preloads its overlay and puts its own old libraries first, which Python and yt-dlp must not load.
pub fn leave_steam(command: &mut Command) {
    if env::var_os("SteamAppId").is_some() {
        command.env_remove("LD_PRELOAD").env_remove("LD_LIBRARY_PATH");
        for name in ["LD_LIBRARY_PATH", "PATH"] {
            command.envs(env::var_os(format!("SYSTEM_{name}")).filter(|it| !it.is_empty()).map(|it| (name, it)));
        }
    }
}
