//! Media that a player cannot open by itself.

use super::engine::{Media, Outcome};
use crate::config::Secret;
use std::net::IpAddr;

/// Separate tracks to be joined, or one whole stream to be relayed.
#[derive(Clone, Debug, PartialEq)]
pub struct Tracks {
    /// The picture, or the only stream.
    pub main: Track,
    /// The sound to join to the picture. Without it, `main` is relayed.
    pub sound: Option<Track>,
    /// What the site calls the video. It tells a gateway when the source has come to lead to another.
    pub video_id: String,
    /// Whether it is a live stream.
    pub is_live: bool,
    /// The way by which it was resolved, and so must be fetched.
    pub route: Route,
    /// The cookies for the tracks' hosts and the domains above them.
    pub cookies: Vec<Cookie>,
    /// The answer, except for the `url`, `container` and `protocol`, which the gateway fills in.
    pub media: Media,
    /// The outcome where no gateway serves them: the site's best whole stream, or a refusal.
    pub otherwise: Outcome,
}

impl Tracks {
    /// The ids of the tracks, by which [`Job::formats`](super::Job::formats) asks for them again.
    pub fn formats(&self) -> Vec<String> {
        std::iter::once(&self.main).chain(&self.sound).map(|track| track.format_id.clone()).collect()
    }
}

/// One stream of a site.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Track {
    /// The site's name for it, which stays the same from one resolve to the next.
    pub format_id: String,
    /// The file, the playlist, or what the URLs of the fragments are relative to.
    pub url: String,
    /// How it is laid out.
    pub kind: TrackKind,
    /// The headers that fetching it needs, other than `Cookie`.
    pub headers: Vec<(String, String)>,
    /// The most bytes to ask for at once, where the site slows larger requests.
    pub chunk_size: Option<u64>,
    /// A query to add to the URL of each segment and key.
    pub query: Option<String>,
}

/// How a [`Track`] is laid out.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum TrackKind {
    /// One file.
    #[default]
    File,
    /// An HLS playlist.
    Hls,
    /// The fragments that a DASH manifest lists, in order.
    Fragments(Vec<Fragment>),
}

/// One file of a DASH track.
#[derive(Clone, Debug, PartialEq)]
pub struct Fragment {
    /// It may be relative to [`Track::url`].
    pub url: String,
    /// How long it plays. Without that it is an init segment, which describes the fragments after it.
    pub seconds: Option<f64>,
}

/// The way out to a site.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Route {
    /// An HTTP or SOCKS proxy.
    pub proxy: Option<Secret>,
    /// The address to connect from. An unspecified one picks only the family.
    pub source_address: Option<IpAddr>,
}

/// A cookie, and where it may be sent.
#[derive(Clone, Debug, PartialEq)]
pub struct Cookie {
    /// Its name.
    pub name: String,
    /// Its value.
    pub value: Secret,
    /// Its host. A leading dot includes the hosts under it.
    pub domain: String,
    /// What the path of a request must start with.
    pub path: String,
    /// Whether it may travel only over TLS.
    pub is_secure: bool,
}
