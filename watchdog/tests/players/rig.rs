//! A user who asks the wrapper for videos whose picture and sound lie apart. The gateway's benchmark uses this too.

use super::support::{Home, Process, finish, ytdlp};
use anyhow::{Result, ensure};
use meshdog_engine_common::testkit::Reply;
use serde_json::json;
use std::ops::Range;

/// How VRChat asks for each of its players.
pub const SELECTOR: &str = "(mp4/best)[height<=?1080][height>=?64][width>=?64]";
pub const UNITY_SELECTOR: &str = "(mp4/best)[height<=?1080][height>=?64][width>=?64][protocol^=http]";

/// Its yt-dlp takes the formats of any page under `/scripted` from that page's JSON.
pub async fn home(config: &str) -> Home {
    let extractor = "scripted/yt_dlp_plugins/extractor/scripted.py";
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/../plugins/engine-ytdlp/tests/fixtures/plugins");
    let home =
        Home::new(format!("policy.allow_private_addresses = true\nplugins.ytdlp.path = {:?}\n{config}", ytdlp().await));
    home.write(
        &format!(".config/yt-dlp/plugins/{extractor}"),
        std::fs::read(format!("{fixtures}/{extractor}")).unwrap(),
    );
    home
}

/// A watchdog whose yt-dlp has started.
pub async fn ready(home: &Home) -> Process {
    let mut watchdog = home.watchdog().await;
    watchdog.rest_of_line(" is ready").await;
    watchdog
}

/// Runs a program in the home, and returns what it prints.
pub async fn output(home: &Home, program: &str, arguments: &[&str]) -> Result<String> {
    let ran = finish(home.program(program).args(arguments), "").await;
    ensure!(ran.succeeded, "{program} {arguments:?} fails: {}", ran.stderr);
    Ok(ran.stdout)
}

/// The arguments are split at spaces, and `|` stands for a space inside one.
pub async fn ffmpeg(home: &Home, arguments: &str) -> Result<String> {
    let words: Vec<_> =
        format!("-nostdin -v error -y {arguments}").split_whitespace().map(|it| it.replace('|', " ")).collect();
    output(home, "ffmpeg", &words.iter().map(String::as_str).collect::<Vec<_>>()).await
}

/// The URL that `program` prints when it is called as VRChat calls yt-dlp.
pub async fn resolve_with(program: &str, home: &Home, selector: &str, source: &str) -> String {
    output(home, program, &["--no-cache-dir", "-f", selector, "--get-url", source]).await.unwrap().trim().into()
}

pub async fn resolve(home: &Home, selector: &str, source: &str) -> String {
    resolve_with(env!("CARGO_BIN_EXE_meshdog-ytdlp"), home, selector, source).await
}

fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

/// A page with a picture and a sound, each given by its path and its codec.
pub fn page(head: &str, picture: (&str, &str), sound: (&str, &str)) -> Reply {
    let url = |path| format!("http://{}/{path}", header(head, "host").unwrap());
    let formats = json!([
        {"format_id": "picture", "url": url(picture.0), "vcodec": picture.1, "acodec": "none", "width": 1920, "height": 1080},
        {"format_id": "sound", "url": url(sound.0), "vcodec": "none", "acodec": sound.1},
    ]);
    Reply::ok("application/json", json!({"formats": formats}).to_string())
}

/// The part of a file that a request asks for.
pub fn ranged(head: &str, size: usize, read: impl FnOnce(Range<usize>) -> Vec<u8>) -> Reply {
    let Some((first, last)) = header(head, "range").and_then(|range| range.strip_prefix("bytes=")?.split_once('-'))
    else {
        return Reply::ok("application/octet-stream", read(0..size));
    };
    let first = first.parse().unwrap();
    let last = last.parse().unwrap_or(usize::MAX).min(size - 1);
    Reply::Page(206, format!("Content-Range: bytes {first}-{last}/{size}\r\n"), read(first..last + 1))
}
