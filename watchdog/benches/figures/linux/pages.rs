//! A page on loopback through the wrapper and the embedded node, against stock yt-dlp.

use super::support::*;
use super::time_command;
use meshdog_engine_common::testkit::{MP4, Reply, Site};

const SELECTOR: &str = "(mp4/best)[height<=?1080][height>=?64][width>=?64]";

pub async fn run() {
    println!("\nA page with a video, as VRChat asks for it");
    let site = Site::new(|path, _| match path {
        "/clip.mp4" => Reply::ok("video/mp4", MP4),
        _ => Reply::ok("text/html", r#"<title>A clip</title><video src="/clip.mp4"></video>"#),
    });
    let site = site.await;
    let ytdlp = ytdlp().await;
    let home = Home::new(format!("policy.allow_private_addresses = true\nplugins.ytdlp.path = {ytdlp:?}"));
    let _watchdog = home.watchdog().await;
    assert_eq!(home.ask(&site.url("/warm")).await["url"], site.url("/clip.mp4"));

    let wrapper = std::path::Path::new(env!("CARGO_BIN_EXE_meshdog-ytdlp"));
    let asking = |program: &std::path::Path, page: u64| {
        let mut command = home.program(program);
        command.args(["--no-cache-dir", "-f", SELECTOR, "--get-url", &site.url(&format!("/page/{page}"))]);
        command
    };
    let stock = time_command(9, || asking(&ytdlp, fastrand::u64(..))).await;
    println!("stock yt-dlp {stock:6.1} ms");
    let new = time_command(51, || asking(wrapper, fastrand::u64(..))).await;
    let repeat = time_command(51, || asking(wrapper, 0)).await;
    println!(
        "a new page   {new:6.1} ms, {:.0}x sooner\na repeat     {repeat:6.1} ms, {:.0}x sooner",
        stock / new,
        stock / repeat
    );
}
