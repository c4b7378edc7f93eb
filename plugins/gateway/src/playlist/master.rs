//! A playlist of playlists, and the choice among them.

use super::MAX_VARIANTS;
use super::attributes::attribute;
use crate::fault::{Fault, Result};

/// The variants of a stream.
#[derive(Debug, Default)]
pub struct Master {
    variants: Vec<Variant>,
    sounds: Vec<Sound>,
}

#[derive(Debug)]
struct Variant {
    uri: String,
    height: u32,
    bandwidth: u64,
    /// It is H.264, or does not say.
    plays_everywhere: bool,
    sound_group: Option<String>,
}

#[derive(Debug)]
struct Sound {
    /// Without one, the sound is in the variant itself.
    uri: Option<String>,
    group: String,
    is_default: bool,
}

/// The playlists to play, relative to their master.
#[derive(Debug, PartialEq, Eq)]
pub struct Choice<'a> {
    /// The variant.
    pub main: &'a str,
    /// Its sound, if that is apart.
    pub sound: Option<&'a str>,
}

impl Master {
    pub(super) fn parse<'a>(lines: impl Iterator<Item = &'a str>) -> Result<Self> {
        let mut master = Self::default();
        let mut announced = None;
        for line in lines {
            if let Some(list) = line.strip_prefix("#EXT-X-STREAM-INF:") {
                announced = Some(list);
            } else if let Some(list) = line.strip_prefix("#EXT-X-MEDIA:") {
                master.sounds.extend(Sound::parse(list));
            } else if let Some(list) = announced.take_if(|_| !line.starts_with('#')) {
                master.variants.push(Variant::parse(list, line));
            }
            if master.variants.len().max(master.sounds.len()) > MAX_VARIANTS {
                return Err(Fault::Unusable(format!("a playlist has more than {MAX_VARIANTS} variants")));
            }
        }
        Ok(master)
    }

    /// The tallest H.264 variant within `max_height`, or else the least tall, with its default sound.
    pub fn choose(&self, max_height: Option<u32>) -> Option<Choice<'_>> {
        let rank = |it: &&Variant| {
            let fits = max_height.is_none_or(|most| it.height <= most);
            let height = if fits { i64::from(it.height) } else { -i64::from(it.height) };
            (it.plays_everywhere, fits, height, it.bandwidth)
        };
        let variant = self.variants.iter().max_by_key(rank)?;
        let group = self.sounds.iter().filter(|sound| Some(&sound.group) == variant.sound_group.as_ref());
        let sound = group.min_by_key(|sound| !sound.is_default).and_then(|sound| sound.uri.as_deref());
        Some(Choice { main: &variant.uri, sound: sound.filter(|&uri| uri != variant.uri) })
    }
}

impl Variant {
    fn parse(list: &str, uri: &str) -> Self {
        let height = attribute(list, "RESOLUTION").and_then(|size| size.split_once(['x', 'X'])?.1.parse().ok());
        Self {
            uri: uri.into(),
            height: height.unwrap_or(0),
            bandwidth: attribute(list, "BANDWIDTH").and_then(|number| number.parse().ok()).unwrap_or(0),
            plays_everywhere: attribute(list, "CODECS").is_none_or(|codecs| codecs.contains("avc")),
            sound_group: attribute(list, "AUDIO").map(Into::into),
        }
    }
}

impl Sound {
    fn parse(list: &str) -> Option<Self> {
        let group = attribute(list, "GROUP-ID").filter(|_| attribute(list, "TYPE") == Some("AUDIO"))?;
        Some(Self {
            uri: attribute(list, "URI").map(Into::into),
            group: group.into(),
            is_default: attribute(list, "DEFAULT") == Some("YES"),
        })
    }
}
