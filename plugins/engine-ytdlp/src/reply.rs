//! What a worker is asked about a job, and what it replies.

use meshdog_core::video::Job;
use meshdog_engine_common::AddressRule;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

/// What a worker is told of `job`.
pub fn request(job: &Job) -> Value {
    json!({
        "url": job.url,
        "selector": job.selector,
        "max_height": job.max_height,
        "protocols": job.protocols,
        "codecs": job.codecs,
        "max_audio_channels": job.max_audio_channels,
    })
}

/// What a worker asks in the course of a job.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    MayReach(String),
}

impl Question {
    pub async fn answer(self, rule: &AddressRule) -> Value {
        let Self::MayReach(host) = self;
        match Url::parse(&format!("http://{host}")) {
            Ok(url) => rule.allows_destination(&url).await.into(),
            Err(_) => false.into(),
        }
    }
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
