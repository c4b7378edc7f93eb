//! Decides how each load ended. Lines and the time go in; verdicts come out.

use super::Line;
use std::time::Duration;
use tokio::time::Instant;

/// A later error is taken to be about something else.
const FAILS_WITHIN: Duration = Duration::from_secs(10);
const STALLS_AFTER: Duration = Duration::from_secs(12);

/// How a load ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The video plays.
    Playing,
    /// The player gave up.
    LoadFailure,
    /// The player said nothing more.
    SilentStall,
}

impl Kind {
    /// Its name in `playback_feedback`.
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
pub struct Verdict {
    /// What the player opened.
    pub url: String,
    /// How that ended.
    pub kind: Kind,
    /// How long it took to tell.
    pub since_open: Duration,
    /// The picture's height, if the log gave it.
    pub height: Option<u32>,
}

/// Follows the latest load in one log, since only the first line of a load names its URL.
#[derive(Debug, Default)]
pub struct Judge(Option<Load>);

#[derive(Debug)]
struct Load {
    url: String,
    opened: Instant,
    /// `Some` once it plays, with the height if that is known.
    playing: Option<Option<u32>>,
}

impl Judge {
    /// Takes the next line. A load is `Playing` once, and once more if its height comes later. It can still fail
    /// after that, as when a playlist loads and its segments do not.
    pub fn see(&mut self, line: Line, now: Instant) -> Option<Verdict> {
        match line {
            Line::Opening(url) => self.0 = Some(Load { url: url.into(), opened: now, playing: None }),
            Line::MovedOn => self.0 = None,
            Line::Failed => {
                let load = self.0.take_if(|load| now - load.opened <= FAILS_WITHIN)?;
                return Some(load.verdict(Kind::LoadFailure, now));
            }
            Line::Playing(height) => {
                let load = self.0.as_mut()?;
                if load.playing.is_none_or(|known| known.is_none() && height.is_some()) {
                    load.playing = Some(height);
                    return Some(load.verdict(Kind::Playing, now));
                }
            }
        }
        None
    }

    /// Takes the time, once every line up to it has been seen.
    pub fn tick(&mut self, now: Instant) -> Option<Verdict> {
        let load = self.0.take_if(|load| now - load.opened >= STALLS_AFTER)?;
        load.playing.is_none().then(|| load.verdict(Kind::SilentStall, now))
    }

    /// Whether a verdict may yet come.
    pub fn is_waiting(&self) -> bool {
        self.0.is_some()
    }
}

impl Load {
    fn verdict(&self, kind: Kind, now: Instant) -> Verdict {
        let (since_open, height) = (now - self.opened, self.playing.flatten());
        Verdict { url: self.url.clone(), kind, since_open, height }
    }
}
