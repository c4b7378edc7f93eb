//! Keeps the engines warm while VRChat runs.

use meshdog_core::context::Activity;
use meshdog_core::{Context, Result, blocking};
use meshdog_wrapper::vrchat::log::{Event, files, latest_events, newest};
use std::path::{Path, PathBuf};
use std::time::Duration;
use tokio::time::sleep;

/// The game takes far longer than this from its start to its first video.
const POLL: Duration = Duration::from_secs(2);
/// A game that crashes writes no last line, so a log that has been silent for this long is taken to have ended.
const LONGEST_SILENCE: Duration = Duration::from_mins(10);
/// How much the game may write after it has said that it is closing.
const CLOSING_BYTES: u64 = 64 << 10;

/// Holds the process's [`Activity`] whenever a log in one of `folders` shows a running game. Ends only on an error.
pub async fn track(folders: &[PathBuf], context: &Context) -> Result<()> {
    let activity = context.shared::<Activity>();
    let mut held = None;
    loop {
        let folders = folders.to_vec();
        let is_running = blocking(move || Ok(folders.iter().any(|folder| is_running(folder)))).await?;
        held = is_running.then(|| held.unwrap_or_else(|| activity.hold()));
        sleep(POLL).await;
    }
}

fn is_running(folder: &Path) -> bool {
    let Some(log) = newest(files(folder)) else { return false };
    let written = log.metadata().and_then(|log| log.modified());
    written.is_ok_and(|written| written.elapsed().unwrap_or_default() < LONGEST_SILENCE)
        && latest_events(&log, CLOSING_BYTES).all(|event| event != Event::Quit)
}
