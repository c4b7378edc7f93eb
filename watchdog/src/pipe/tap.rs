//! The live view of the wire, as lines of JSON.

use super::system::Caller;
use chrono::{DateTime, SecondsFormat, Utc};
use meshdog_core::monitor::Sighting;
use meshdog_core::{Context, FrameKind};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::broadcast::error::RecvError;

/// At most this many lines go out between pauses, which bounds what a tap costs a busy watchdog.
const LINES_PER_BURST: usize = 100;
const PAUSE: Duration = Duration::from_millis(50);

/// One line of `tap` or `probe`.
#[derive(Serialize, Deserialize, Default)]
#[serde(default)]
pub struct TapLine {
    pub time: String,
    /// `sent`, `received`, or `dropped` for a count of frames that are not shown.
    pub event: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<FrameKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plain_bytes: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wire_bytes: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<Box<RawValue>>,
    /// Why there is no message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

impl TapLine {
    pub fn new(received: Result<Arc<Sighting>, RecvError>) -> Self {
        let stamp = |time: DateTime<Utc>| time.to_rfc3339_opts(SecondsFormat::Millis, true);
        match received {
            Ok(sighting) => Self {
                time: stamp(sighting.time.into()),
                event: if sighting.sent { "sent" } else { "received" }.into(),
                kind: Some(sighting.kind),
                plain_bytes: Some(sighting.plain_bytes),
                wire_bytes: Some(sighting.wire_bytes),
                message: sighting
                    .message
                    .as_ref()
                    .ok()
                    .and_then(|message| serde_json::value::to_raw_value(message).ok()),
                note: sighting.message.as_ref().err().cloned(),
            },
            Err(error) => {
                let count = if let RecvError::Lagged(count) = error { count } else { 0 };
                let note = Some(format!("{count} frames came too quickly to show"));
                Self { time: stamp(Utc::now()), event: "dropped".into(), note, ..Self::default() }
            }
        }
    }
}

/// Writes a line for each frame until the caller leaves. The first line is `{}`, once nothing can be missed.
pub async fn stream(mut caller: Caller, context: &Context) {
    let mut sightings = context.monitor.tap();
    let stream = async {
        caller.write_all(b"{}\n").await.ok()?;
        loop {
            let first = tokio::select! {
                first = sightings.recv() => first,
                () = caller.hung_up() => return None::<()>,
            };
            let mut lines = serde_json::to_string(&TapLine::new(first)).ok()? + "\n";
            for _ in 1..LINES_PER_BURST.min(1 + sightings.len()) {
                lines += &(serde_json::to_string(&TapLine::new(sightings.recv().await)).ok()? + "\n");
            }
            caller.write_all(lines.as_bytes()).await.ok()?;
            tokio::time::sleep(PAUSE).await;
        }
    };
    context.shutdown.run_until_cancelled(stream).await;
}
