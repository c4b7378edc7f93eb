//! `cache`, with and without a running process.

use crate::support::*;
use serde_json::{Value, json};

async fn entries(home: &Home, args: &[&str]) -> Value {
    let rows = home.json(&[&["cache", "--json"], args].concat()).await;
    rows.as_array().unwrap().iter().map(|row| (row["name"].as_str().unwrap(), row["entries"].clone())).collect()
}

#[tokio::test]
async fn caches_are_shown_and_cleared_whether_or_not_the_watchdog_runs() {
    let (node, _) = instant_node().await;
    for is_running in [true, false] {
        let home = Home::dialling(&node.endpoints[0], "");
        home.write(&format!("state/meshdog/media/{}.media", "0".repeat(64)), "a piece");
        home.write("state/meshdog/media/holiday.mp4", "the user's");
        let mut watchdog = home.watchdog().await;
        home.assert_resolves().await;
        if !is_running {
            watchdog.stop().await;
        }
        assert_eq!(entries(&home, &[]).await, json!({"answers": 1, "media": 1, "welcomes": 1}));
        assert!(home.run(&["cache", "clear", "Answers"]).await.stdout.contains("removed 1 entry"));
        assert_eq!(entries(&home, &[]).await, json!({"answers": 0, "media": 1, "welcomes": 1}));
        let mistake = home.run(&["cache", "clear", "media", "mdeia"]).await;
        assert!(mistake.stderr.contains("unknown cache `mdeia`; the choices are answers, media"), "{mistake:?}");
        assert_eq!(entries(&home, &["clear"]).await["media"], 1);
        if is_running {
            watchdog.stop().await;
        }
        assert_eq!(entries(&home, &[]).await, json!({"answers": 0, "media": 0, "welcomes": 0}));
        assert!(home.state("media/holiday.mp4").exists() && home.state("client_id.txt").exists());
    }
}

#[tokio::test]
async fn the_engines_stored_scripts_are_cleared_and_its_install_is_not() {
    let home = Home::new("data_dir = 'data'");
    home.write("data/ytdlp/players/0a.json", "{}");
    home.write("data/ytdlp/current", "1");
    assert_eq!(entries(&home, &["clear", "ytdlp"]).await, json!({"ytdlp": 1}));
    assert!(!home.path("data/ytdlp/players/0a.json").exists() && home.path("data/ytdlp/current").exists());
}

#[tokio::test]
#[cfg(feature = "redis")]
async fn a_cache_that_cannot_be_cleared_is_a_failure_that_spares_no_other() {
    let home = Home::new(format!("cache.resolves = 'redis'\nplugins.redis.url = 'redis://127.0.0.1:{}'", free_port()));
    home.write("state/meshdog/v3_welcome_cache.json", r#"{"nodes": {"a": {}}}"#);
    let ran = home.run(&["cache", "clear"]).await;
    assert!(!ran.succeeded && ran.stdout.contains("Redis at 127.0.0.1"), "{ran:?}");
    assert!(!home.state("v3_welcome_cache.json").exists());
}
