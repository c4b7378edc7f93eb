//! What a node resolves URLs with.

use super::fields::URL;
use super::fields::resolved::*;
use super::history::cut;
use super::job::Job;
use super::tracks::Tracks;
use crate::message::{Field, Message};
use crate::protocol::action;
use crate::store::Store;
use async_trait::async_trait;
use jiff::Timestamp;
use std::time::Duration;

/// Turns a page URL into a playable one. A node offers each job to its engines in the order of its config.
///
/// Building an engine starts nothing, since `meshdog check` builds it too.
#[async_trait]
pub trait Engine: Send + Sync + 'static {
    /// Resolves `job`. The future is dropped when nobody wants the answer any more, and that must stop the work.
    async fn resolve(&self, job: &Job) -> Outcome;

    /// How many jobs it takes at once. The node queues the rest, fairly between clients.
    fn concurrency(&self) -> usize {
        64
    }

    /// How long it has a job to itself. After that the next engine is offered the job too, and the first to find a
    /// stream wins, so that a slow site is not waited for twice.
    fn head_start(&self) -> Option<Duration> {
        None
    }

    /// Begins to warm up, in the background. It is called once, on the runtime, before the first job.
    fn start(&self) {}

    /// Adds what it knows of itself, such as a version, to a welcome.
    fn describe(&self, _welcome: &mut Message) {}

    /// Whether it reaches sites through a proxy. See [`Job::is_proxied`].
    fn uses_proxy(&self) -> bool {
        false
    }

    /// Drops what it remembers of `url`, a source or a stream, which has failed to play.
    fn forget(&self, _url: &str) {}

    /// What it remembers from one job to the next, for `meshdog cache`.
    fn store(&self) -> Option<&dyn Store> {
        None
    }

    /// Ends whatever `start` began.
    async fn stop(&self) {}
}

/// What an engine made of a job.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// It found a stream.
    Resolved(Box<Media>),
    /// It found something better, or something at all, that only a gateway can make playable.
    Tracks(Box<Tracks>),
    /// The final answer is no.
    Refused {
        /// Usually one of [`reason`](crate::protocol::reason).
        reason: &'static str,
        /// Why, for the user. It crosses the network, so it holds no secret or local path.
        message: String,
    },
    /// The job is for the next engine. If none takes it, the caller is given the last explanation.
    Pass(Option<String>),
}

/// A playable stream. Only `url` is needed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Media {
    /// What the player opens.
    pub url: String,
    /// The name of the engine's configuration that worked.
    pub config: Option<String>,
    /// Such as `mp4`.
    pub container: Option<String>,
    /// Such as `h264`.
    pub video_codec: Option<String>,
    /// Such as `aac`.
    pub audio_codec: Option<String>,
    /// `http`, `hls` or `dash`.
    pub protocol: Option<String>,
    /// How many audio channels it has.
    pub audio_channels: Option<u32>,
    /// Its size.
    pub bytes_estimate: Option<u64>,
    /// When the URL stops working. Caches keep it until 30 s before then, or for five minutes if this is not set.
    pub expires_at: Option<Timestamp>,
    /// When the URL begins to work. The node holds the answer until then.
    pub available_at: Option<Timestamp>,
    /// The height of its picture.
    pub height: Option<u32>,
    /// What the site calls the video.
    pub title: Option<String>,
    /// Fields of the engine's own, added to the answer.
    pub extra: Message,
}

impl From<Media> for Outcome {
    fn from(media: Media) -> Self {
        Self::Resolved(Box::new(media))
    }
}

impl Media {
    /// What a `resolved` says. Its `extra` is the whole message.
    pub fn read(resolved: &Message) -> Self {
        let text = |field: Field<str>| field.get(resolved).map(String::from);
        Self {
            url: URL.text(resolved).into(),
            config: text(CONFIG),
            container: text(CONTAINER),
            video_codec: text(VIDEO_CODEC),
            audio_codec: text(AUDIO_CODEC),
            protocol: text(PROTOCOL),
            audio_channels: AUDIO_CHANNELS.get(resolved),
            bytes_estimate: BYTES_ESTIMATE.get(resolved),
            expires_at: EXPIRES_AT.text(resolved).parse().ok(),
            available_at: None,
            height: HEIGHT.get(resolved),
            title: text(TITLE),
            extra: resolved.clone(),
        }
    }

    /// The `resolved` message for this stream, still without an `id`.
    pub(super) fn into_message(self, engine: &str) -> Message {
        let mut message = Message::new(action::RESOLVED)
            .and(URL, &self.url)
            .and(ENGINE, engine)
            .and_some(CONFIG, self.config.as_deref())
            .and_some(CONTAINER, self.container.as_deref())
            .and_some(VIDEO_CODEC, self.video_codec.as_deref())
            .and_some(AUDIO_CODEC, self.audio_codec.as_deref())
            .and_some(PROTOCOL, self.protocol.as_deref())
            .and_some(AUDIO_CHANNELS, self.audio_channels.as_ref())
            .and_some(BYTES_ESTIMATE, self.bytes_estimate.as_ref())
            .and_some(EXPIRES_AT, self.expires_at.map(|time| format!("{time:.0}")).as_deref())
            .and_some(HEIGHT, self.height.as_ref())
            .and_some(TITLE, self.title.as_deref().map(cut));
        message.fill_from(&self.extra);
        message
    }
}
