//! Learns from VRChat's log whether a video played.

mod judge;
mod line;
mod tail;

pub use judge::{Judge, Kind, Verdict};
pub use line::Line;

use crate::blocking;
use crate::install::Tools;
use crate::playback::Playback;
use meshdog_core::{Context, Result};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;
use tail::Tail;
use tokio::time::{Instant, sleep};

/// Windows does not report each write to an open file, so the log is polled.
const POLL: Duration = Duration::from_millis(100);
/// How long after it was served a URL may first be opened.
const OPENS_WITHIN: Duration = Duration::from_secs(30);

/// Reads the logs for a while after each URL is served, and sleeps otherwise.
pub(crate) async fn follow(folders: &BTreeSet<Tools>, playback: &Playback, context: &Context) -> Result<()> {
    let folders: Vec<PathBuf> = folders.iter().filter_map(|tools| Some(tools.path().parent()?.into())).collect();
    let mut following = playback.follow();
    loop {
        following.served.changed().await?;
        let folders = folders.clone();
        let start = |folder: &PathBuf| (Tail::at_end(folder), Judge::default());
        let mut logs = blocking(move || Vec::from_iter(folders.iter().map(start))).await?;
        playback.is_reading.send_replace(true);
        let mut last_served = Instant::now();
        while last_served.elapsed() < OPENS_WITHIN || logs.iter().any(|log| log.1.is_waiting()) {
            sleep(POLL).await;
            let (now, verdicts);
            now = Instant::now();
            (verdicts, logs) = blocking(move || (catch_up(&mut logs, now), logs)).await?;
            for verdict in verdicts {
                playback.learn(verdict, context).await;
            }
            if following.served.borrow_and_update().has_changed() {
                last_served = now;
            }
        }
        playback.is_reading.send_replace(false);
    }
}

fn catch_up(logs: &mut [(Tail, Judge)], now: Instant) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    for (tail, judge) in logs {
        let see = |line: &str| verdicts.extend(Line::parse(line).and_then(|it| judge.see(it, now)));
        match tail.read(see) {
            Ok(()) => verdicts.extend(judge.tick(now)),
            // Silence from a log that cannot be read is no sign of a stall.
            Err(_) => *judge = Judge::default(),
        }
    }
    verdicts
}
