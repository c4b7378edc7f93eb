//! The live view of the wire, as lines of JSON.

use anyhow::Context;
use meshdog_core::monitor::recording::Entry;
use meshdog_core::{Action, Answer, Dispatcher, Message, Request, Result, Role, async_trait};
use std::collections::VecDeque;
use std::time::Duration;

/// At most this many lines go out between pauses, which bounds what a tap costs a busy watchdog.
const LINES_PER_BURST: usize = 100;
const PAUSE: Duration = Duration::from_millis(50);
/// As many as an outbox holds.
const QUEUED_LINES: usize = 256;

pub struct Tap {
    /// Whether lines have their frames' bytes, and go out as fast as they are read.
    pub is_recording: bool,
}

#[async_trait]
impl Action for Tap {
    fn answers(&self) -> &'static [&'static str] {
        &["meshdog_tap"]
    }

    fn streams(&self) -> bool {
        true
    }

    async fn serve(&self, request: Request, dispatcher: &Dispatcher) -> Result<Answer> {
        let outbox = &request.origin.as_ref().context("a tap needs a pipe")?.outbox;
        let mut sightings = dispatcher.context().monitor.tap();
        // Frames whose lines may still be in the outbox keep their room in the backlog, which so bounds both.
        let mut queued = VecDeque::new();
        // The first line tells the caller that nothing will be missed from now on.
        outbox.send(Message::default());
        loop {
            for _ in 0..LINES_PER_BURST {
                let sighting = sightings.recv().await;
                let entry = Entry::of(&sighting, self.is_recording);
                let entry = if dispatcher.context().role == Role::Node { entry.reversed() } else { entry };
                outbox.send_when_ready(line_of(entry)?).await;
                if self.is_recording {
                    queued.truncate(QUEUED_LINES);
                    queued.push_front(sighting);
                }
                if sightings.is_empty() {
                    break;
                }
            }
            if !self.is_recording {
                tokio::time::sleep(PAUSE).await;
            }
        }
    }
}

fn line_of(entry: Entry) -> Result<Message> {
    let parse = |entry: &Entry| Message::parse(serde_json::to_string(entry)?);
    parse(&entry).or_else(|error| parse(&Entry { message: None, note: Some(error.to_string()), ..entry }))
}
