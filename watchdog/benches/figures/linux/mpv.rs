//! mpv's time to its first frame, through the wrapper and through stock yt-dlp.

use super::median;
use super::mpv_rig::{PLAYING, mpv, site};
use super::support::*;
use std::path::Path;
use std::time::Instant;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

const ROUNDS: usize = 15;

pub async fn run() {
    println!("\nmpv, from its start to the first frame of a new page");
    let ytdlp = ytdlp().await;
    let home = Home::new(format!("policy.allow_private_addresses = true\nplugins.ytdlp.path = {ytdlp:?}"));
    let site = site(&home).await;
    let _watchdog = home.watchdog().await;
    assert!(home.run(&["resolve", &site.url("/warm")]).await.succeeded);

    let wrapper = Path::new(env!("CARGO_BIN_EXE_meshdog-ytdlp"));
    let page = || site.url(&format!("/page/{}", fastrand::u64(..)));
    let [mut stock, mut ours, mut floor] = [const { Vec::new() }; 3];
    // In turn, so that a change in the machine's load falls on each alike.
    for _ in 0..ROUNDS {
        stock.push(time_to_first_frame(&mut mpv(&home, &ytdlp, &page())).await);
        ours.push(time_to_first_frame(&mut mpv(&home, wrapper, &page())).await);
        floor.push(
            time_to_first_frame(mpv(&home, wrapper, &site.url("/clip.mp4")).arg("--force-media-title=A clip (1)"))
                .await,
        );
    }
    let [stock, ours, floor] = [stock, ours, floor].map(median);
    println!("stock yt-dlp     {stock:6.1} ms");
    println!("the wrapper      {ours:6.1} ms, {:.1}x sooner", stock / ours);
    println!("the file itself  {floor:6.1} ms, with no yt-dlp at all");
}

/// In milliseconds.
async fn time_to_first_frame(mpv: &mut Command) -> f64 {
    let start = Instant::now();
    let mut process = mpv.spawn().expect("mpv is installed");
    let mut lines = BufReader::new(process.stdout.take().unwrap()).lines();
    while lines.next_line().await.unwrap().expect("mpv plays") != PLAYING {}
    let time = start.elapsed();
    process.kill().await.unwrap();
    time.as_secs_f64() * 1e3
}
