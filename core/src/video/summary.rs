//! What an answer says, in a few words.

use super::fields::resolved::{AUDIO_CODEC, CONTAINER, HEIGHT, JSON, VIA_GATEWAY, VIDEO_CODEC};
use crate::request::Answer;
use std::fmt;

/// Shows as `720p h264+aac from the gateway`, or as the reason of a refusal. Any node may have written the answer, so
/// each of its texts is cut short.
pub struct Summary<'a>(pub &'a Answer);

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let answer = &self.0.message;
        if let Some(reason) = self.0.reason() {
            return write!(f, "{reason:.64}");
        }
        if JSON.is_in(answer) {
            return f.write_str("yt-dlp's JSON");
        }
        if let Some(height) = HEIGHT.get(answer) {
            write!(f, "{height}p ")?;
        }
        match (VIDEO_CODEC.get(answer), AUDIO_CODEC.get(answer)) {
            (Some(picture), Some(sound)) => write!(f, "{picture:.16}+{sound:.16}")?,
            (Some(codec), None) | (None, Some(codec)) => write!(f, "{codec:.16}")?,
            (None, None) => write!(f, "{:.16}", CONTAINER.get(answer).unwrap_or("stream".into()))?,
        }
        f.write_str(if VIA_GATEWAY.get(answer) == Some(true) { " from the gateway" } else { " from the site" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::Message;

    #[test]
    fn it_says_as_much_as_the_answer_does() {
        for (fields, expected) in [
            (
                r#""resolved","resolved_height":720,"video_codec":"h264","audio_codec":"aac","via_gateway":true"#,
                "720p h264+aac from the gateway",
            ),
            (r#""resolved","audio_codec":"mp3","container":"mp3""#, "mp3 from the site"),
            (r#""resolved","resolved_height":360,"container":"mp4""#, "360p mp4 from the site"),
            (r#""resolved""#, "stream from the site"),
            (r#""resolved","json":"{}""#, "yt-dlp's JSON"),
            (r#""fallback_native","reason":"node_busy""#, "node_busy"),
        ] {
            let answer = Message::parse(format!(r#"{{"action":{fields}}}"#)).unwrap().into();
            assert_eq!(Summary(&answer).to_string(), expected);
        }
    }
}
