//! What a running watchdog or node says of itself.

use meshdog_core::monitor::Status;
use meshdog_core::route::LinkInfo;
use meshdog_core::video::{Stream, Video};
use serde::{Deserialize, Serialize};

/// The answer to `meshdog_status`. An older meshdog gives only the first field.
#[derive(Serialize, Deserialize)]
pub struct Report {
    #[serde(flatten)]
    pub status: Status,
    /// Where a node listens.
    #[serde(default)]
    pub listening: Vec<String>,
    /// A watchdog's routes beside the usual one, while they have a link.
    #[serde(default)]
    pub other_links: Vec<LinkInfo>,
    /// The latest first.
    #[serde(default)]
    pub videos: Vec<Video>,
    #[serde(default)]
    pub streams: Vec<Stream>,
}

impl Report {
    /// A plugin's counter or gauge, if that plugin has started.
    pub fn metric(&self, name: &str) -> Option<i64> {
        self.status.plugins.get(name).copied()
    }
}
