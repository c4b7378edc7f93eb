//! The gateway inside the `meshdog` binary, behind a real yt-dlp. The plugin's own tests cover the rest.
#![cfg(target_os = "linux")]

#[path = "../../../plugins/gateway/tests/gateway/player.rs"]
mod player;
#[path = "../../../plugins/gateway/tests/gateway/site.rs"]
mod site;
#[path = "../support/mod.rs"]
mod support;
mod wine;

use player::{Playlist, assert_whole, get};
use rustix::process::Signal;
use site::{Mishap, Site};
use support::{Home, Process, free_port, soon, until, ytdlp};
use tokio_util::sync::CancellationToken;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../plugins/gateway/tests/fixtures");
const MASTER: &str = r#"#EXTM3U
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="Sound",DEFAULT=YES,URI="sound.m3u8"
#EXT-X-STREAM-INF:BANDWIDTH=9000,RESOLUTION=640x360,CODECS="avc1.64000a,mp4a.40.2",AUDIO="a"
picture.m3u8
"#;

/// A site whose only video keeps its sound apart.
async fn site() -> Site {
    let site = Site::at([127, 0, 0, 2].into()).await;
    site.put_folder(FIXTURES);
    site.put("master.m3u8", MASTER);
    site
}

/// The site counts as public, and loopback at large does not.
async fn config() -> String {
    format!("policy.allowed_private_hosts = '127.0.0.2'\nplugins.ytdlp.path = {:?}\n", ytdlp().await)
}

async fn resolve(home: &Home, source: &str) -> String {
    // A player is not kept waiting while yt-dlp starts.
    let answer = until(async || Some(home.ask(source).await).filter(|answer| answer["reason"] != "node_busy")).await;
    answer["url"].as_str().unwrap_or_else(|| panic!("{answer}")).into()
}

/// Makes the site wait before each response, until the token is cancelled.
fn hold(site: &Site) -> CancellationToken {
    let release = CancellationToken::new();
    let held = release.clone();
    site.script(move |_| Some(Mishap::Hold(held.clone())));
    release
}

#[tokio::test]
async fn a_watchdog_that_is_killed_mid_download_plays_on_after_a_restart() {
    let site = site().await;
    let home = Home::new(config().await);
    let mut watchdog = home.watchdog().await;
    let playlist = Playlist::read(&resolve(&home, &site.url("master.m3u8")).await).await;
    let mut played = vec![playlist.segments[0].read().await];

    let release = hold(&site);
    let requests = site.seen().len();
    let kill = async {
        until(async || (site.seen().len() > requests).then_some(())).await;
        watchdog.child.kill().await.unwrap();
    };
    assert!(tokio::join!(player::request(&playlist.segments[5].url).send(), kill).0.is_err());
    release.cancel();

    let _watchdog = home.watchdog().await;
    until(async || player::request(&playlist.segments[0].url).send().await.ok()).await;
    for segment in &playlist.segments[1..] {
        played.push(segment.read().await);
    }
    assert_whole("restarted", &played);
}

#[tokio::test]
async fn a_node_drains_its_segments_and_plays_on_after_a_restart() {
    for listen in ["node", "a port of its own"] {
        let mesh = free_port();
        let media = if listen == "node" { mesh } else { free_port() };
        let address = if listen == "node" { "node".into() } else { format!("127.0.0.1:{media}") };
        let site = site().await;
        let operator = Home::new(format!(
            "{}node.listen = 'ws://127.0.0.1:{mesh}/mesh'
             plugins.gateway = {{ listen = '{address}', public_url = 'http://localhost:{media}/media' }}",
            config().await
        ));
        let (mut node, node_url) = operator.node().await;
        let member = Home::dialling(node_url, "policy.allow_private_addresses = true");
        let _watchdog = member.watchdog().await;
        let url = resolve(&member, &site.url("master.m3u8")).await;
        assert!(url.starts_with(&format!("http://localhost:{media}/media/")), "{listen}: {url}");
        let playlist = Playlist::read(&url).await;

        let release = hold(&site);
        let is_for_the_end = |range: &str| range.ends_with(&format!("-{}", site.file("picture.ts").len() - 1));
        let drain = async {
            until(async || site.seen().iter().any(|seen| is_for_the_end(seen.header("Range"))).then_some(())).await;
            node.signal(Signal::TERM);
            until(async || tokio::net::TcpStream::connect(("127.0.0.1", media)).await.err()).await;
            release.cancel();
        };
        let (last, ()) = tokio::join!(get(&playlist.segments[5].url), drain);
        assert!(soon(node.child.wait()).await.unwrap().success(), "{listen}");

        let _node = operator.node().await;
        assert_whole(listen, &playlist.play().await);
        assert!(get(&playlist.segments[5].url).await == last, "{listen}");
    }
}

#[tokio::test]
async fn doctor_says_when_the_cache_cannot_be_written() {
    let home = Home::new("plugins.gateway.cache_dir = 'media'");
    home.write("media", "a file in the folder's place");
    let report = home.run(&["doctor"]).await.stdout;
    assert!(report.contains("plugins.gateway.cache_dir"), "{report}");
    std::fs::remove_file(home.path("media")).unwrap();
    let report = home.run(&["doctor"]).await.stdout;
    assert!(report.contains("holds 0 B of 1.0 GiB"), "{report}");
}

#[tokio::test]
#[ignore = "needs unshare, and leave to mount a tmpfs in a namespace"]
async fn a_video_plays_through_when_the_disk_fills_up() {
    let site = site().await;
    let home = Home::new(config().await + "plugins.gateway.cache_dir = 'small'");
    home.write("small/keep", "");
    let mut command = home.program("unshare");
    command.args(["-rm", "sh", "-c", r#"mount -t tmpfs -o size=24k none small && exec "$0""#, support::MESHDOG]);
    let mut watchdog = Process::connected(&mut command).await;
    let playlist = Playlist::read(&resolve(&home, &site.url("master.m3u8")).await).await;
    assert_whole("full disk", &playlist.play().await);
    assert!(watchdog.rest_of_line("cannot write to").await.contains("No space left"));
    assert_eq!(watchdog.console().matches("cannot write to").count(), 1);
}

#[tokio::test]
async fn a_stream_is_shown_while_it_plays_and_plays_on_when_its_cache_is_cleared() {
    let site = site().await;
    let home = Home::new(config().await);
    let mut watchdog = home.watchdog().await;
    let playlist = Playlist::read(&resolve(&home, &site.url("master.m3u8")).await).await;
    assert!(watchdog.rest_of_line("avpro  360p h264").await.contains("from the gateway"));
    assert_whole("before", &playlist.play().await);

    let report = home.json(&["status", "--json"]).await;
    assert_eq!([&report["streams"][0]["title"], &report["videos"][0]["title"]], ["master"; 2], "{report}");
    assert_eq!(report["streams"][0]["sent_bytes"], report["plugins"]["gateway_sent_bytes"]);

    let files = || std::fs::read_dir(home.state("media")).unwrap().count();
    assert!(files() > 0);
    assert!(home.run(&["cache", "clear", "media"]).await.succeeded);
    assert_eq!(files(), 0);
    assert_whole("after", &playlist.play().await);
}
