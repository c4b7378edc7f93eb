//! What ffmpeg and GStreamer make of a file.

use std::path::Path;
use std::process::Command;

/// Runs a tool, which must give no warning. The arguments are split at spaces.
pub fn run(folder: &Path, line: &str) -> String {
    let mut words = line.split_whitespace();
    let output = Command::new(words.next().unwrap()).args(words).current_dir(folder).output().unwrap();
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && complaints.is_empty(), "{line}: {complaints}");
    String::from_utf8(output.stdout).unwrap()
}

/// One decoded frame.
#[derive(Debug)]
pub struct Frame {
    pub seconds: f64,
    pub checksum: String,
}

/// The frames of the picture (`v`) or the sound (`a`), at the file's own times.
pub fn frames(folder: &Path, name: &str, kind: char) -> Vec<Frame> {
    let options = "-fps_mode passthrough -enc_time_base 1/90000 -f framecrc -";
    let lines = run(folder, &format!("ffmpeg -nostdin -v warning -xerror -copyts -i {name} -map 0:{kind}:0 {options}"));
    let timescale = lines.lines().find_map(|line| line.strip_prefix("#tb 0: 1/")).unwrap().parse::<f64>().unwrap();
    let frames = lines.lines().filter(|line| !line.starts_with('#')).map(|line| {
        let fields: Vec<_> = line.split(',').map(str::trim).collect();
        Frame { seconds: fields[2].parse::<f64>().unwrap() / timescale, checksum: fields[5].into() }
    });
    frames.collect()
}

/// The times of the packets of the picture (`v`) or the sound (`a`), in the order of presenting.
pub fn times(folder: &Path, name: &str, kind: char) -> Vec<f64> {
    let lines =
        run(folder, &format!("ffprobe -v error -select_streams {kind} -show_entries packet=pts_time -of csv {name}"));
    let times = lines.lines().filter_map(|line| line.strip_prefix("packet,")?.split(',').next());
    let mut times: Vec<f64> = times.map(|time| time.parse().unwrap()).collect();
    times.sort_by(f64::total_cmp);
    times
}

/// How many frames of the picture GStreamer decodes, while it decodes the sound too.
pub fn gstreamer_frames(folder: &Path, name: &str) -> usize {
    let sinks = "video-sink=checksumsink audio-sink=fakesink";
    run(folder, &format!("timeout 60 gst-launch-1.0 -q playbin uri=file://{} {sinks}", folder.join(name).display()))
        .lines()
        .count()
}
