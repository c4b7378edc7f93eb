//! Starting meshdog from Explorer, which gives it a window that closes when it ends.

use super::install::folders_in_use;
use crate::commands::output::join;
use crate::compose::Config;
use anyhow::ensure;
use meshdog_core::Result;
use meshdog_vrchat::install::{Installs, NOT_FOUND};
use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

/// One that is started at login has nobody to answer.
const PATIENCE: Duration = Duration::from_mins(1);

/// Whether it was started with no arguments, in a console that no shell shares.
pub fn has_happened() -> bool {
    std::env::args_os().len() == 1 && io::stdin().is_terminal() && is_alone_in_console()
}

#[cfg(windows)]
fn is_alone_in_console() -> bool {
    let mut ids = [0; 2];
    // SAFETY: the buffer has room for as many ids as is said.
    unsafe { windows_sys::Win32::System::Console::GetConsoleProcessList(ids.as_mut_ptr(), ids.len() as u32) == 1 }
}

#[cfg(unix)]
fn is_alone_in_console() -> bool {
    false
}

/// Asks whether to install, if a game lacks this version's wrapper, and does so.
pub async fn offer_install(config: &Config) -> Result<()> {
    let installs = Installs::new(&config.data_dir);
    let folders = folders_in_use(&installs)?;
    let pending = folders.iter().filter(|tools| !installs.is_current(tools, &config.pipe_path()));
    let games = BTreeSet::from_iter(pending.map(|tools| tools.game().name()));
    if games.is_empty() {
        if folders.is_empty() {
            eprintln!("meshdog {NOT_FOUND}.");
        }
        return Ok(());
    }
    eprintln!("meshdog can put its wrapper in place of the yt-dlp of {}.", join(games, " and "));
    eprint!("The original is kept, and `meshdog uninstall` puts it back. Install now? [Y/n] ");
    let answer = tokio::time::timeout(PATIENCE, BufReader::new(tokio::io::stdin()).lines().next_line()).await;
    if matches!(answer, Ok(Ok(Some(answer))) if matches!(&*answer.trim().to_lowercase(), "" | "y" | "yes")) {
        let installed = Command::new(std::env::current_exe()?).arg("install").status().await?;
        ensure!(installed.success(), "the install failed, as the lines above say");
    } else {
        eprintln!("\nNothing was installed.");
    }
    Ok(())
}

pub fn hold_window() {
    eprint!("Press Enter to close this window.");
    let _ = io::stdin().read_line(&mut String::new());
}
