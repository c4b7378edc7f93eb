//! The fields of `resolve` and of its answer, each named once.

use crate::message::Field;

/// In a request the page or stream, and in an answer what the player opens.
pub const URL: Field<str> = Field::new("url");

/// Of `resolve`.
pub mod resolve {
    use super::Field;
    use crate::fields::PROTOCOL_VERSION;
    use crate::fields::request::{CORRELATION_ID, WRAPPER_DEADLINE_MS};

    /// `avpro` or `unity`.
    pub const PLAYER: Field<str> = Field::new("player");
    /// The tallest picture that is wanted.
    pub const MAX_HEIGHT: Field<u32> = Field::new("maxHeight");
    /// A yt-dlp format selector.
    pub const SELECTOR: Field<str> = Field::new("vrchat_format_arg");
    /// The protocols that the player reads.
    pub const ACCEPT_PROTOCOLS: Field<Vec<String>> = Field::new("accept_protocols");
    /// The codecs that the player reads.
    pub const ACCEPT_CODECS: Field<Vec<String>> = Field::new("accept_codecs");
    /// The most audio channels that the player reads.
    pub const MAX_AUDIO_CHANNELS: Field<u32> = Field::new("max_audio_channels");
    /// The answer must be a URL of the site, and never of a gateway.
    pub const DIRECT_ONLY: Field<bool> = Field::new("direct_only");
    /// The caller has no yt-dlp of its own, so it would rather wait than be refused.
    pub const PATIENT: Field<bool> = Field::new("patient");
    /// No remembered answer will do, and this one is not to be remembered.
    pub const NO_CACHE: Field<bool> = Field::new("no_cache");
    /// The arguments of a caller that wants yt-dlp's JSON. Only the embedded node answers it.
    pub const YTDLP_ARGS: Field<Vec<String>> = Field::new("ytdlp_args");

    /// The fields that came with protocol v2.
    pub const V2: [&str; 9] = [
        PROTOCOL_VERSION.name,
        CORRELATION_ID.name,
        WRAPPER_DEADLINE_MS.name,
        ACCEPT_PROTOCOLS.name,
        ACCEPT_CODECS.name,
        MAX_AUDIO_CHANNELS.name,
        SELECTOR.name,
        "prefer_highest",
        "skip_native_hint",
    ];
}

/// Of `resolved`. [`Media`](crate::video::Media) describes most of them.
#[expect(missing_docs, reason = "`Media` describes them")]
pub mod resolved {
    use super::{Field, URL};

    pub const ENGINE: Field<str> = Field::new("engine");
    pub const CONFIG: Field<str> = Field::new("config");
    pub const CONTAINER: Field<str> = Field::new("container");
    pub const VIDEO_CODEC: Field<str> = Field::new("video_codec");
    pub const AUDIO_CODEC: Field<str> = Field::new("audio_codec");
    pub const PROTOCOL: Field<str> = Field::new("protocol");
    pub const AUDIO_CHANNELS: Field<u32> = Field::new("audio_channels");
    pub const BYTES_ESTIMATE: Field<u64> = Field::new("bytes_estimate");
    pub const EXPIRES_AT: Field<str> = Field::new("expires_at");
    pub const HEIGHT: Field<u32> = Field::new("resolved_height");
    /// What the site calls the video. It is written to no cache and no log.
    pub const TITLE: Field<str> = Field::new("title");
    /// The URL is one of the node's gateway.
    pub const VIA_GATEWAY: Field<bool> = Field::new("via_gateway");
    /// yt-dlp's JSON, for a request with `ytdlp_args`.
    pub const JSON: Field<str> = Field::new("json");
    /// A taller picture that `direct_only` ruled out. A refusal may have it too.
    pub const OFFERED_HEIGHT: Field<u32> = Field::new("offered_height");

    /// The fields of protocol v1.
    pub const V1: [&str; 4] = ["action", URL.name, ENGINE.name, CONFIG.name];
}
