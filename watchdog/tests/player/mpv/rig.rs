//! Real mpv and a page on loopback. The benchmark uses this too.

use super::support::Home;
use meshdog_engine_common::testkit::{Reply, Site};
use std::path::Path;
use std::process::Command;

/// What mpv prints once it shows the first frame of the page's video.
pub const PLAYING: &str = "playing A clip (1) at 360 with aac";

/// Every path but the clip's is a page that holds the clip.
pub async fn site(home: &Home) -> Site {
    let mut ffmpeg = Command::new("ffmpeg");
    ffmpeg.args("-v error -f lavfi -i testsrc=size=640x360 -f lavfi -i sine -t 2 -movflags +faststart".split(' '));
    assert!(ffmpeg.arg(home.path("clip.mp4")).status().unwrap().success());
    let clip = std::fs::read(home.path("clip.mp4")).unwrap();
    Site::new(move |path, _| match path {
        "/clip.mp4" => Reply::ok("video/mp4", clip.clone()),
        _ => Reply::ok("text/html", r#"<title>A clip</title><video src="/clip.mp4"></video>"#),
    })
    .await
}

/// mpv without a screen or a speaker, set up to run `ytdlp` by the line that the docs give.
pub fn mpv(home: &Home, ytdlp: &Path, page: &str) -> tokio::process::Command {
    home.write(".config/mpv/mpv.conf", format!("script-opts-append=ytdl_hook-ytdl_path={}\n", ytdlp.display()));
    let mut mpv = home.program("mpv");
    mpv.args(["--vo=null", "--ao=null", "--quiet", page]);
    mpv.arg("--term-playing-msg=playing ${media-title} at ${height} with ${audio-codec-name}");
    mpv
}
