//! `[plugins.ytdlp.prefer]`.

use meshdog_core::config::{List, Name};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use std::num::NonZeroU32;

/// Which of a site's formats to prefer, where a request leaves the choice open.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Preferences {
    /// The video codecs that the machine decodes well. The tallest picture among them wins, and then the first.
    pub codecs: List<VideoCodec>,
    /// The language of the sound, such as `en` or `pt-BR`, in place of the original.
    pub language: Option<Name>,
    /// The greatest height. It never raises a request's own.
    pub max_height: Option<NonZeroU32>,
}

impl Default for Preferences {
    fn default() -> Self {
        Self { codecs: List(vec![VideoCodec("h264".into())]), language: None, max_height: None }
    }
}

/// `h264`, `h265`, `vp9` or `av1`.
#[derive(Clone, Debug, Serialize)]
pub struct VideoCodec(Name);

impl<'de> Deserialize<'de> for VideoCodec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const KNOWN: &[&str] = &["h264", "h265", "vp9", "av1"];
        let name = Name::deserialize(deserializer)?;
        if KNOWN.contains(&&*name) { Ok(Self(name)) } else { Err(D::Error::unknown_variant(&name, KNOWN)) }
    }
}
