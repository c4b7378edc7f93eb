//! What a worker is asked about a job, and what it replies.

use meshdog_core::video::Job;
use serde::Deserialize;
use serde_json::{Value, json};

/// The line that has a worker try the config at index `config` on `job`.
pub fn question(job: &Job, config: usize) -> Value {
    json!({
        "config": config,
        "url": job.url,
        "selector": job.selector,
        "max_height": job.max_height,
        "protocols": job.protocols,
        "codecs": job.codecs,
        "max_audio_channels": job.max_audio_channels,
    })
}

/// What one config made of a job.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Resolved(Stream),
    Unsupported,
    AddressRefused,
    OnlySegmented,
    /// With the names of the headers.
    HeadersRequired(String),
    Failed(String),
}

#[derive(Deserialize)]
pub struct Stream {
    pub url: String,
    pub container: Option<String>,
    pub video_codec: Option<String>,
    pub audio_codec: Option<String>,
    pub protocol: Option<String>,
    pub audio_channels: Option<u32>,
    pub bytes_estimate: Option<u64>,
    pub height: Option<u32>,
    pub is_live: bool,
}
