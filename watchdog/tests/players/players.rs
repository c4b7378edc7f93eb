//! Each player, with no screen or speaker, and as fast as it decodes.

use crate::rig::{ffmpeg, output};
use crate::support::Home;
use anyhow::Result;

/// The clips' frames a second.
pub const RATE: usize = 25;
/// Sound is decoded to 16-bit stereo at 48 kHz.
const SOUND_BYTES_A_SECOND: f64 = 192_000.0;

#[derive(Clone, Copy, Debug)]
pub enum Player {
    Ffmpeg,
    Mpv,
    /// With the element of that name. The two have different readers of HLS.
    Gstreamer(&'static str),
}

pub const PLAYERS: [Player; 4] =
    [Player::Ffmpeg, Player::Mpv, Player::Gstreamer("playbin"), Player::Gstreamer("playbin3")];

pub struct Played {
    /// The MD5 of each frame of the picture.
    pub frames: Vec<String>,
    pub sound_seconds: f64,
}

impl Player {
    /// Seeks to that second, and plays to the end.
    pub async fn play(self, home: &Home, url: &str, second: usize) -> Result<Played> {
        let lines = match self {
            Self::Ffmpeg => {
                let seek = if second > 0 { format!("-ss {second}") } else { String::new() };
                ffmpeg(home, &format!("-xerror {seek} -i {url} -fps_mode passthrough -f framemd5 -")).await
            }
            Self::Mpv => {
                let start = if second > 0 { format!("--start={second}") } else { "--start=none".into() };
                let options =
                    ["--no-config", "--really-quiet", "--o=-", "--of=framemd5", "--ovc=rawvideo", "--oac=pcm_s16le"];
                output(home, "mpv", &[&options[..], &[&start, url]].concat()).await
            }
            Self::Gstreamer(element) => return gstreamer(home, element, url, second).await,
        };
        Ok(read_framemd5(&lines?))
    }

    /// How many seconds from the place that was sought the picture may start.
    pub fn seek_slack(self) -> f64 {
        match self {
            // In HLS it drops what comes before that place, and so starts at the next key frame.
            Self::Ffmpeg => 4.0,
            // In MPEG-TS it starts near the start of the segment.
            Self::Gstreamer("playbin") => 1.0,
            Self::Mpv | Self::Gstreamer(_) => 0.1,
        }
    }
}

/// Each line is a frame: its stream, two times, its duration, its size and its MD5.
fn read_framemd5(lines: &str) -> Played {
    let picture = lines.lines().find_map(|line| line.strip_prefix("#media_type ")?.strip_suffix(": video"));
    let mut played = Played { frames: Vec::new(), sound_seconds: 0.0 };
    for line in lines.lines().filter(|line| !line.starts_with('#')) {
        let fields: Vec<_> = line.split(',').map(str::trim).collect();
        if Some(fields[0]) == picture {
            played.frames.push(fields[5].into());
        } else {
            played.sound_seconds += fields[4].parse::<f64>().unwrap() / SOUND_BYTES_A_SECOND;
        }
    }
    played
}

async fn gstreamer(home: &Home, element: &str, url: &str, second: usize) -> Result<Played> {
    let sound = "audioconvert ! audio/x-raw,format=S16LE,layout=interleaved ! filesink location=heard";
    let pipeline = format!(r#"{element} uri={url} video-sink="checksumsink hash=md5" audio-sink="{sound}""#);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/players/gstreamer.py");
    let lines = output(home, "python3", &[script, &pipeline, &second.to_string()]).await?;
    let frames = lines.lines().map(|line| line.split_once(' ').unwrap().1.into()).collect();
    Ok(Played { frames, sound_seconds: std::fs::metadata(home.path("heard"))?.len() as f64 / SOUND_BYTES_A_SECOND })
}
