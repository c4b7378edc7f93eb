//! Learns from VRChat's log whether a video played.

use crate::log::line::Line;
use crate::log::loads::{LoadReport, LoadTracker};
use crate::log::tail::Tail;
use crate::playback::Playback;
use meshdog_core::{Context, Result, blocking};
use meshdog_wrapper::vrchat::log::{Event, message};
use std::path::{Path, PathBuf};
use std::time::Duration;
use tokio::time::{Instant, sleep};

/// Windows does not report each write to an open file, so the log is polled.
const POLL: Duration = Duration::from_millis(100);
/// How long after it was served a URL may first be opened.
const OPENS_WITHIN: Duration = Duration::from_secs(30);

struct Log {
    tail: Tail,
    loads: LoadTracker,
}

/// What the logs have said since they were last read.
#[derive(Default)]
struct News {
    refused_hosts: Vec<String>,
    reports: Vec<LoadReport>,
}

/// Reads the logs in `folders` for a while after each URL is served, and sleeps otherwise.
pub async fn follow(folders: &[PathBuf], context: &Context) -> Result<()> {
    let playback = context.shared::<Playback>();
    let mut following = playback.follow();
    loop {
        following.served.changed().await?;
        let folders = folders.to_vec();
        let mut logs = blocking(move || Ok(Vec::from_iter(folders.iter().map(|it| Log::at_end(it))))).await?;
        playback.is_reading.send_replace(true);
        let mut last_served = Instant::now();
        while last_served.elapsed() < OPENS_WITHIN || logs.iter().any(|log| log.loads.is_waiting()) {
            sleep(POLL).await;
            let now = Instant::now();
            let news;
            (news, logs) = blocking(move || Ok((catch_up(&mut logs, now), logs))).await?;
            news.refused_hosts.iter().for_each(|host| playback.learn_of_refusal(host));
            for report in news.reports {
                playback.learn(report, context).await;
            }
            if following.served.borrow_and_update().has_changed() {
                last_served = now;
            }
        }
        playback.is_reading.send_replace(false);
    }
}

impl Log {
    fn at_end(folder: &Path) -> Self {
        Self { tail: Tail::at_end(folder), loads: LoadTracker::default() }
    }
}

fn catch_up(logs: &mut [Log], now: Instant) -> News {
    let mut news = News::default();
    for Log { tail, loads } in logs {
        let see = |line: &str| match Event::parse(message(line)) {
            Some(Event::Refused(host)) => news.refused_hosts.push(host),
            _ => news.reports.extend(Line::parse(line).and_then(|line| loads.see(line, now))),
        };
        match tail.read(see) {
            Ok(()) => news.reports.extend(loads.tick(now)),
            // Silence from a log that cannot be read is no sign of a stall.
            Err(_) => *loads = LoadTracker::default(),
        }
    }
    news.refused_hosts.dedup();
    news
}
