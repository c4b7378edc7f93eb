//! Reads one line of VRChat's log.

use meshdog_wrapper::vrchat::log::message;

/// A line that says something about a video.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Line<'a> {
    /// AVPro began to load this URL.
    Opening(&'a str),
    /// The load failed.
    Failed,
    /// It is playing, at this height if the line gives one.
    Playing(Option<u32>),
    /// The world went on to something else.
    MovedOn,
}

impl<'a> Line<'a> {
    /// Reads a whole line. Other players' names and titles reach the log too, so a line counts as AVPro's only if
    /// its message begins with AVPro's tag.
    pub fn parse(line: &'a str) -> Option<Self> {
        let message = message(line);
        if let Some(avpro) = message.strip_prefix("[AVProVideo] ") {
            if let Some(opening) = avpro.strip_prefix("Opening ") {
                let url = opening.rsplit_once(" (offset ").map_or(opening, |(url, _)| url);
                return Some(Self::Opening(url.trim()));
            } else if avpro.starts_with("Error: Loading failed") {
                return Some(Self::Failed);
            } else if avpro.starts_with("Using playback path:") {
                return Some(Self::Playing(avpro.split('(').find_map(height_in_size).or_else(|| height(avpro))));
            }
        }
        if ["Now Playing:", "Load Url:", "[Behaviour] OnLeftRoom"].iter().any(|it| message.contains(it)) {
            return Some(Self::MovedOn);
        }
        height(message).map(|height| Self::Playing(Some(height)))
    }
}

fn height(message: &str) -> Option<u32> {
    let switched = || height_in_size(message.split_once("Switched to ")?.1);
    let listed = || leading_number(message.split_once("fwidth=")?.1.split_once("fheight=")?.1);
    switched().or_else(listed)
}

/// The height of a text that begins like `1280x720`.
fn height_in_size(text: &str) -> Option<u32> {
    let (width, rest) = text.split_once('x')?;
    width.parse::<u32>().ok().and(leading_number(rest))
}

fn leading_number(text: &str) -> Option<u32> {
    text.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok().filter(|&number| number > 0)
}
