//! The live view of the wire, as lines of JSON.

use meshdog_core::FrameKind;
use meshdog_core::monitor::Sighting;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::sync::Arc;
use std::time::SystemTime;
use tokio::sync::broadcast::error::RecvError;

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
        let stamp = |time: SystemTime| format!("{:.3}", jiff::Timestamp::try_from(time).unwrap_or_default());
        match received {
            Ok(sighting) => Self {
                time: stamp(sighting.time),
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
                Self { time: stamp(SystemTime::now()), event: "dropped".into(), note, ..Self::default() }
            }
        }
    }
}
