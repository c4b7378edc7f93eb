//! Media that a player cannot open by itself.

use super::engine::{Media, Outcome};
use crate::config::Secret;
use std::net::IpAddr;

/// Separate tracks to be joined, or one whole stream to be relayed.
#[derive(Clone, Debug, PartialEq)]
pub struct Tracks {
    /// One whole stream, or the picture and then the sound.
    pub tracks: Vec<Track>,
    /// What they add up to: height, codecs, expiry and so on. Its `url` is empty.
    pub media: Media,
    /// Whether it is a live stream.
    pub is_live: bool,
    /// The proxy that resolved them, through which they must be fetched.
    pub proxy: Option<Secret>,
    /// The address that resolved them; an unspecified one picks only the family.
    pub local_address: Option<IpAddr>,
    /// The outcome where no gateway serves them: the site's best whole stream, or a refusal.
    pub otherwise: Outcome,
}

/// One stream of a site.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Track {
    /// The site's name for it, by which [`Job::formats`](super::Job::formats) asks for it again.
    pub format: String,
    /// Where it is.
    pub url: String,
    /// `http`, `hls` or `dash`.
    pub protocol: String,
    /// The headers that fetching it needs.
    pub headers: Vec<(String, String)>,
}
