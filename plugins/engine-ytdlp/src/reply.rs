//! What a worker asks during a job, and what it replies.

use serde::Deserialize;
use std::net::IpAddr;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    /// Which of a host's addresses may be connected to.
    MayReach { host: String, addresses: Vec<String> },
    /// Whether the engine remembers the video with this key, and its id if so.
    Recall(String),
}

/// What one config made of a job.
#[derive(Deserialize)]
pub struct Reply {
    pub result: Extracted,
    /// Names the video, if the result holds for any link to it.
    pub key: Option<String>,
    /// Whether the job's own link always leads to this video.
    #[serde(default)]
    pub is_fixed_link: bool,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extracted {
    Found(Box<Video>),
    /// What `yt-dlp -J` prints.
    Json(String),
    /// The engine said that it remembers the video.
    Remembered,
    Refused(Refusal),
}

#[derive(Clone, Deserialize)]
pub struct Warning {
    pub text: String,
    /// Whether the user must act on it, even if the job succeeds.
    pub is_urgent: bool,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Refusal {
    Unsupported,
    AddressRefused,
    OnlySegmented,
    Failed(String),
}

#[derive(Clone, Deserialize)]
pub struct Video {
    pub extractor: String,
    pub id: String,
    pub title: Option<String>,
    /// Whether it comes from a page on an unknown site, where `id` names only the page.
    pub is_generic: bool,
    pub is_live: bool,
    /// The best stream that a player can open by itself.
    pub whole: Result<Stream, Refusal>,
    /// The headers without which the site refuses `whole`.
    pub needed_headers: Vec<String>,
    /// Whether `whole` probably needs headers, though the site was not heard to say so.
    pub is_doubtful: bool,
    /// What is better than `whole` but needs a gateway: nothing, or the main track and any sound.
    pub tracks: Vec<Stream>,
    pub cookies: Vec<Cookie>,
    pub proxy: Option<String>,
    pub source_address: Option<String>,
}

#[derive(Clone, Deserialize)]
pub struct Stream {
    pub id: String,
    pub url: String,
    /// Whether the URL holds what may be a signature.
    pub has_token: bool,
    pub protocol: String,
    pub container: Option<String>,
    pub video_codec: Option<String>,
    pub audio_codec: Option<String>,
    pub audio_channels: Option<u32>,
    pub bytes_estimate: Option<u64>,
    pub height: Option<u32>,
    /// In Unix seconds.
    pub available_at: Option<i64>,
    /// `None` if only yt-dlp itself can fetch it.
    pub download: Option<Download>,
}

#[derive(Clone, Deserialize)]
pub struct Download {
    pub url: String,
    pub headers: Vec<(String, String)>,
    pub chunk_size: Option<u64>,
    pub query: Option<String>,
    /// The URL and the seconds of each piece of a DASH stream.
    pub fragments: Vec<(String, Option<f64>)>,
}

#[derive(Clone, Deserialize)]
pub struct Cookie {
    pub name: String,
    pub value: String,
    pub domain: String,
    pub path: String,
    pub is_secure: bool,
}

impl Video {
    pub fn streams(&self) -> impl Iterator<Item = &Stream> {
        self.tracks.iter().chain(&self.whole)
    }

    pub fn source_address(&self) -> Option<IpAddr> {
        self.source_address.as_ref()?.parse().ok()
    }
}
