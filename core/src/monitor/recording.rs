//! Frames as lines of JSON, which `tap` and `probe` show and a recording holds.
//!
//! A recording's first line gives the version of its format, and each later one is an [`Entry`].

use super::feed::Sighting;
use crate::files::read_text;
use crate::message::Message;
use crate::transport::FrameKind;
use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::broadcast::error::RecvError;

const VERSION: u32 = 1;
const MAX_SHOWN_BYTES: usize = 64 << 10;

/// A recording's first line.
#[derive(Serialize, Deserialize)]
pub struct Header {
    meshdog_recording: u32,
}

impl Default for Header {
    fn default() -> Self {
        Self { meshdog_recording: VERSION }
    }
}

/// What an [`Entry`] tells of, as a watchdog saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    /// A frame to the node.
    Sent,
    /// A frame from the node.
    Received,
    /// Frames that were missed.
    Dropped,
}

/// One line. The fields are those of [`Sighting`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// When, in RFC 3339.
    #[serde(default)]
    pub time: String,
    /// What happened.
    pub event: Event,
    /// The number of the link.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<u64>,
    /// Text or Binary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<FrameKind>,
    /// The frame's size above the link layers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plain_bytes: Option<usize>,
    /// Its size beneath them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wire_bytes: Option<usize>,
    /// What it said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<Box<RawValue>>,
    /// Why there is no message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Its bytes above the link layers, in hex.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub payload: Option<String>,
}

impl Entry {
    /// The line for what a [tap](super::Monitor::tap) has received: whole, or else [brief](Self::brief).
    pub fn of(received: &Result<Arc<Sighting>, RecvError>, is_whole: bool) -> Self {
        match received {
            Ok(frame) if is_whole => Self { payload: frame.payload.as_ref().map(hex::encode), ..Self::new(frame) },
            Ok(frame) => Self::new(frame).brief(),
            Err(RecvError::Lagged(count)) => Self::dropped(*count),
            Err(RecvError::Closed) => Self::dropped(0),
        }
    }

    /// It without its bytes, and without a message that is too large for a console.
    pub fn brief(mut self) -> Self {
        if self.plain_bytes > Some(MAX_SHOWN_BYTES) && self.message.take().is_some() {
            self.note = Some("too large to show".into());
        }
        Self { payload: None, ..self }
    }

    /// The entry of a node's frame, as the watchdog at the other end saw that.
    pub fn reversed(self) -> Self {
        let event = match self.event {
            Event::Sent => Event::Received,
            Event::Received => Event::Sent,
            Event::Dropped => Event::Dropped,
        };
        Self { event, ..self }
    }

    /// Its message, if it has one.
    pub fn message(&self) -> Option<Message> {
        Message::parse(self.message.as_ref()?.get()).ok()
    }

    fn new(sighting: &Sighting) -> Self {
        Self {
            time: format!("{:.3}", Timestamp::try_from(sighting.time).unwrap_or_default()),
            event: if sighting.sent { Event::Sent } else { Event::Received },
            link: Some(sighting.link),
            kind: Some(sighting.kind),
            plain_bytes: Some(sighting.plain_bytes),
            wire_bytes: Some(sighting.wire_bytes),
            message: sighting.message.as_ref().ok().and_then(|message| to_raw_value(message).ok()),
            note: sighting.message.as_ref().err().cloned(),
            payload: None,
        }
    }

    fn dropped(count: u64) -> Self {
        Self {
            time: format!("{:.3}", Timestamp::now()),
            event: Event::Dropped,
            link: None,
            kind: None,
            plain_bytes: None,
            wire_bytes: None,
            message: None,
            note: Some(format!("{count} frames came too quickly to show")),
            payload: None,
        }
    }

    /// How long after `earlier` it came; zero if it did not, or if either has no time.
    pub fn since(&self, earlier: &Self) -> Duration {
        let time = |entry: &Self| entry.time.parse::<Timestamp>().ok();
        let gap = time(self).zip(time(earlier)).and_then(|(now, then)| now.duration_since(then).try_into().ok());
        gap.unwrap_or_default()
    }
}

/// The entries of the recording at `path`. This blocks.
pub fn read(path: &Path) -> Result<Vec<Entry>> {
    parse(&read_text(path)?).with_context(|| path.display().to_string())
}

fn parse(text: &str) -> Result<Vec<Entry>> {
    let mut lines = (1..).zip(text.split_inclusive('\n')).filter(|(_, line)| !line.trim().is_empty());
    let header = lines.next().and_then(|(_, line)| serde_json::from_str::<Header>(line).ok());
    let version = header.context("not a recording; make one with `meshdog tap --record FILE`")?.meshdog_recording;
    ensure!(version == VERSION, "the recording has version {version}, and this meshdog reads version {VERSION}");
    let mut entries = Vec::new();
    for (number, line) in lines {
        match serde_json::from_str(line) {
            Ok(entry) => entries.push(entry),
            // The recorder was stopped in the middle of its last line.
            Err(error) if error.is_eof() && !line.ends_with('\n') => {}
            // The parser's own message could quote a secret.
            Err(error) => bail!("line {number} is not a frame: see its column {}", error.column()),
        }
    }
    Ok(entries)
}
