//! Reads one line of VRChat's log.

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
        let line = line.trim_start_matches('\u{feff}').trim();
        let is_stamped = line.starts_with(|first: char| first.is_ascii_digit());
        let message = line.split_once(" - ").filter(|_| is_stamped).map_or(line, |it| it.1.trim());
        if let Some(avpro) = message.strip_prefix("[AVProVideo] ") {
            if let Some(opening) = avpro.strip_prefix("Opening ") {
                let url = opening.rsplit_once(" (offset ").map_or(opening, |(url, _)| url);
                return Some(Self::Opening(url.trim()));
            } else if avpro.starts_with("Error: Loading failed") {
                return Some(Self::Failed);
            } else if avpro.starts_with("Using playback path:") {
                return Some(Self::Playing(height(avpro)));
            }
        }
        if ["Now Playing:", "Load Url:", "[Behaviour] OnLeftRoom"].iter().any(|it| message.contains(it)) {
            return Some(Self::MovedOn);
        }
        height(message).map(|height| Self::Playing(Some(height)))
    }
}

fn height(message: &str) -> Option<u32> {
    let switched = || {
        let (width, rest) = message.split_once("Switched to ")?.1.split_once('x')?;
        width.parse::<u32>().ok().map(|_| rest)
    };
    let listed = || Some(message.split_once("fwidth=")?.1.split_once("fheight=")?.1);
    let digits = switched().or_else(listed)?.split(|it: char| !it.is_ascii_digit()).next()?;
    digits.parse().ok().filter(|&height| height > 0)
}
