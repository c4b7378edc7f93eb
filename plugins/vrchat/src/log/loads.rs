//! Decides how each load ended. Lines and the time go in; reports come out.

use super::line::Line;
use std::time::Duration;
use tokio::time::Instant;

/// A later error is taken to be about something else.
const FAILS_WITHIN: Duration = Duration::from_secs(10);
const STALLS_AFTER: Duration = Duration::from_secs(12);

/// How a load ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoadOutcome {
    /// The video plays.
    Playing,
    /// The player gave up.
    LoadFailure,
    /// The player said nothing more.
    SilentStall,
}

impl LoadOutcome {
    /// Its `kind` in `playback_feedback`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Playing => "playing",
            Self::LoadFailure => "load_failure",
            Self::SilentStall => "silent_stall",
        }
    }
}

/// What became of a URL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoadReport {
    /// What the player opened.
    pub url: String,
    /// How that ended.
    pub outcome: LoadOutcome,
    /// How long it took to tell.
    pub since_open: Duration,
    /// The picture's height, if the log gave it.
    pub height: Option<u32>,
}

/// Follows the latest load in one log, since only the first line of a load names its URL.
#[derive(Debug, Default)]
pub struct LoadTracker(Option<Load>);

#[derive(Debug)]
struct Load {
    url: String,
    opened: Instant,
    /// `Some` once it plays, with the height if that is known.
    playing: Option<Option<u32>>,
}

impl LoadTracker {
    /// Takes the next line. A load is `Playing` once, and once more if its height comes later. It can still fail
    /// after that, as when a playlist loads and its segments do not.
    pub fn see(&mut self, line: Line, now: Instant) -> Option<LoadReport> {
        match line {
            Line::Opening(url) => self.0 = Some(Load { url: url.into(), opened: now, playing: None }),
            Line::MovedOn => self.0 = None,
            Line::Failed => {
                let load = self.0.take_if(|load| now - load.opened <= FAILS_WITHIN)?;
                return Some(load.report(LoadOutcome::LoadFailure, now));
            }
            Line::Playing(height) => {
                let load = self.0.as_mut()?;
                if load.playing.is_none_or(|known| known.is_none() && height.is_some()) {
                    load.playing = Some(height);
                    return Some(load.report(LoadOutcome::Playing, now));
                }
            }
        }
        None
    }

    /// Takes the time, once every line up to it has been seen.
    pub fn tick(&mut self, now: Instant) -> Option<LoadReport> {
        let load = self.0.take_if(|load| now - load.opened >= STALLS_AFTER)?;
        load.playing.is_none().then(|| load.report(LoadOutcome::SilentStall, now))
    }

    /// Whether a report may yet come.
    pub fn is_waiting(&self) -> bool {
        self.0.is_some()
    }
}

impl Load {
    fn report(&self, outcome: LoadOutcome, now: Instant) -> LoadReport {
        LoadReport { url: self.url.clone(), outcome, since_open: now - self.opened, height: self.playing.flatten() }
    }
}
