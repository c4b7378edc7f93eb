//! Real pages, through real yt-dlp.

use crate::support::*;
use meshdog_engine_common::testkit::{MP4, Reply, Site};
use serde_json::json;

const PLAYLIST: &str = "#EXTM3U
#EXT-X-STREAM-INF:BANDWIDTH=800000,RESOLUTION=640x360,CODECS=\"avc1.4d401e,mp4a.40.2\"
360.m3u8
#EXT-X-STREAM-INF:BANDWIDTH=2800000,RESOLUTION=1280x720,CODECS=\"avc1.4d401f,mp4a.40.2\"
720.m3u8
";

async fn site() -> Site {
    Site::new(|path, _| match path {
        "/page" => Reply::ok("text/html", r#"<title>A clip</title><video src="/clip.mp4"></video>"#),
        "/clip.mp4" => Reply::ok("video/mp4", MP4),
        "/master.m3u8" => Reply::ok("application/vnd.apple.mpegurl", PLAYLIST),
        "/360.m3u8" | "/720.m3u8" => Reply::ok(
            "application/vnd.apple.mpegurl",
            "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n0.ts\n#EXT-X-ENDLIST\n",
        ),
        _ => Reply::status(404),
    })
    .await
}

async fn config() -> String {
    format!(
        "policy.allow_private_addresses = true\nplugins.ytdlp = {{ path = {:?}, start_wait = '1m' }}\n",
        ytdlp().await
    )
}

async fn resolves_both_pages(home: &Home) {
    let site = site().await;
    let _watchdog = home.watchdog().await;
    let page = home.ask(&site.url("/page")).await;
    assert_eq!(
        [&page["url"], &page["engine"], &page["container"]],
        [&json!(site.url("/clip.mp4")), &json!("ytdlp"), &json!("mp4")]
    );

    for height in [360, 720] {
        let ran =
            home.run(&["resolve", "--json", "--max-height", &height.to_string(), &site.url("/master.m3u8")]).await;
        let answer: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
        assert_eq!(answer["url"], site.url(&format!("/{height}.m3u8")), "{ran:?}");
        assert_eq!([&answer["protocol"], &answer["resolved_height"]], [&json!("hls"), &json!(height)]);
    }
    let unity = home.run(&["resolve", "--player", "unity", &site.url("/master.m3u8")]).await;
    assert!(
        !unity.succeeded && unity.stdout.is_empty() && unity.stderr.contains("unity_unsupported_format"),
        "{unity:?}"
    );

    let status: serde_json::Value = serde_json::from_str(&home.run(&["status", "--json"]).await.stdout).unwrap();
    assert_eq!([&status["link"]["format"], &status["link"]["compression"]], ["msgpack", "permessage-deflate"]);
    assert_eq!(status["counts"]["resolved"], 3, "the commands went through the running watchdog");
}

#[tokio::test]
async fn pages_resolve_over_a_websocket() {
    let node_home = Home::new(config().await + "node.listen = 'ws://127.0.0.1:0/mesh'");
    let (_node, url) = node_home.node().await;
    resolves_both_pages(&Home::dialling(url, "policy.allow_private_addresses = true")).await;
}

#[tokio::test]
async fn pages_resolve_through_the_embedded_node() {
    resolves_both_pages(&Home::new(config().await)).await;
}

#[tokio::test]
async fn resolve_needs_no_running_watchdog() {
    let home = Home::new(config().await);
    let site = site().await;
    let ran = home.run(&["resolve", &site.url("/page")]).await;
    assert_eq!((ran.succeeded, ran.stdout, ran.stderr), (true, site.url("/clip.mp4") + "\n", String::new()));
}

#[tokio::test]
async fn media_resolves_over_wss_and_unix_without_any_ytdlp() {
    let site = site().await;
    let node_home = Home::new("");
    write_certificate(&node_home);
    let shared = format!(
        "policy.allow_private_addresses = true\nplugins.websocket.ca_file = {:?}\n",
        node_home.path("cert.pem")
    );
    for listen in ["wss://127.0.0.1:0/mesh".into(), format!("unix://{}", node_home.path("node.sock").display())] {
        let tls = "plugins.websocket.cert_file = 'cert.pem'\nplugins.websocket.key_file = 'key.pem'";
        node_home.write(
            "config.toml",
            format!("{shared}{tls}\nnode = {{ listen = '{listen}', engines = 'direct', tokens = 'sesame' }}"),
        );
        let (mut node, url) = node_home.node().await;
        let refused = Home::dialling(&url, &shared).run(&["probe", &url]).await;
        assert!(!refused.succeeded && refused.stderr.contains("it needs a token"), "{refused:?}");

        let home = Home::dialling(&url, &format!("{shared}upstream.tokens = {{ '{url}' = 'sesame' }}"));
        let _watchdog = home.watchdog().await;
        assert_eq!(home.ask(&site.url("/clip.mp4")).await["engine"], "direct");
        assert!(home.run(&["status"]).await.stdout.contains("permessage-deflate"));
        assert!(node.stop().await.success() && !(node_home.log() + &home.log()).contains("sesame"));
    }
}
