//! Which answers a cache may keep, and which the engine remembers itself.

use crate::rig::*;
use meshdog_core::Engine;
use meshdog_core::protocol::reason;
use meshdog_core::video::{Job, Player};
use meshdog_engine_common::testkit::{Expect, Reply, Site, is_cached};
use serde_json::json;
use std::sync::atomic::{AtomicUsize, Ordering};

const SIGNED: &str = "http://127.0.0.1/a.mp4?expire=9000000000";

fn job(url: &str) -> Job {
    Job::new(url.parse().unwrap(), Player::Avpro)
}

#[tokio::test]
async fn only_a_link_that_names_a_finished_video_on_a_known_site_is_cached() {
    let rig = Rig::new("").await;
    let video = scripted(json!({"url": SIGNED})).await;
    let link = video.url("/scripted");
    let entry = json!({"_type": "url", "url": link});
    for (case, script, expected) in [
        ("a signed URL", json!({"url": SIGNED}), true),
        ("an unsigned URL", json!({"url": "http://127.0.0.1/a.mp4"}), true),
        ("a link that is handed on", entry.clone(), true),
        ("a signature that cannot be read", json!({"url": "http://127.0.0.1/a.mp4?k=5f"}), false),
        ("a token in the path", json!({"url": "http://127.0.0.1/5f3a9c0d11e2b7a4/a.mp4"}), false),
        ("live", json!({"url": SIGNED, "is_live": true}), false),
        ("a channel's latest video", json!({"url": SIGNED, "id": "latest"}), false),
        ("an id that is in the link by chance", json!({"url": SIGNED, "id": "1"}), false),
        ("a playlist's first video", json!({"_type": "playlist", "entries": [entry]}), false),
    ] {
        let site = scripted(script).await;
        for asking in ["first", "again"] {
            let media = rig.resolve(site.job("/scripted")).await.media();
            assert_eq!(is_cached(&media), expected, "{case}, asked {asking}");
        }
    }

    let generic = Site::new(move |path, _| match path {
        "/page" => video_page(SIGNED),
        _ => Reply::redirect(&link),
    })
    .await;
    for path in ["/page", "/now-scripted"] {
        assert!(!is_cached(&rig.resolve(generic.job(path)).await.media()), "{path}");
    }
}

#[tokio::test]
async fn a_fixed_link_gives_what_it_leads_to_now() {
    let rig = Rig::new("").await;
    let turns = AtomicUsize::new(0);
    let site = Site::new(move |_, _| {
        let turn = turns.fetch_add(1, Ordering::Relaxed);
        Reply::ok(
            "application/json",
            json!({"id": "latest", "url": format!("http://127.0.0.1/{turn}.mp4")}).to_string(),
        )
    })
    .await;
    for turn in 0..2 {
        assert_eq!(rig.resolve(site.job("/scripted")).await.media().url, format!("http://127.0.0.1/{turn}.mp4"));
    }
}

#[tokio::test]
async fn every_link_to_a_youtube_video_shares_one_extraction() {
    let rig = Rig::new("workers = 1").await;
    for link in [
        "https://www.youtube.com/watch?v=abcdefghijk",
        "https://www.youtube.com/watch?v=abcdefghijk&t=42s",
        "https://www.youtube.com/watch?v=abcdefghijk&list=PL0123456789abcdef&index=3",
        "https://youtu.be/abcdefghijk?si=5f3a",
        "https://youtu.be/abcdefghijk?list=PL0123456789abcdef",
        "https://m.youtube.com/shorts/abcdefghijk",
    ] {
        let media = rig.resolve(job(link)).await.media();
        assert_eq!(media.url, "http://127.0.0.1/abcdefghijk-1.mp4", "{link}");
        assert!(is_cached(&media), "{link}");
    }
    let other = rig.resolve(job("https://youtu.be/abcdefghijK")).await.media();
    assert_eq!(other.url, "http://127.0.0.1/abcdefghijK-2.mp4");
}

#[tokio::test]
async fn elsewhere_only_what_share_buttons_add_is_overlooked() {
    let rig = Rig::new("").await;
    let site = scripted(json!({"url": SIGNED})).await;
    for (query, extractions) in
        [("", 1), ("?t=1m5s&utm_source=a", 1), ("?si=5f#t=9", 1), ("?part=2", 2), ("?t=5f3a", 3)]
    {
        rig.resolve(site.job(&format!("/scripted{query}"))).await.media();
        assert_eq!(site.requests().len(), extractions, "{query}");
    }
}

#[tokio::test]
async fn a_video_is_extracted_anew_when_what_is_remembered_will_not_do() {
    let cookies = tempfile::NamedTempFile::new().unwrap();
    let rig = Rig::new(&format!("cookies_file = '{}'", cookies.path().display())).await;
    let site = scripted(json!({"url": SIGNED, "format_id": "only"})).await;
    let usual = site.job("/scripted");
    let extracts = async |job: &Job| {
        let before = site.requests().len();
        rig.resolve(job.clone()).await;
        site.requests().len() > before
    };
    assert!(extracts(&usual).await && !extracts(&usual).await);
    assert!(extracts(&Job { max_height: Some(360), ..usual.clone() }).await, "another height");
    assert!(extracts(&Job { may_reuse: false, ..usual.clone() }).await, "no cache");
    assert!(extracts(&Job { formats: vec!["only".into()], ..usual.clone() }).await, "pinned");
    assert!(extracts(&usual).await, "its URL died, or it would not have been pinned");
    for failed in [&site.url("/scripted"), SIGNED] {
        rig.engine.forget(failed);
        assert!(extracts(&usual).await, "{failed} failed to play");
    }
    std::fs::write(&cookies, "site.example\tFALSE\t/\tFALSE\t0\tmember\tyes").unwrap();
    assert!(extracts(&usual).await && !extracts(&usual).await, "new cookies");
}

#[tokio::test]
async fn a_sites_refusal_is_remembered_but_not_its_outage() {
    let rig = Rig::new("").await;
    for (case, site, extractions) in [
        ("a sign-in", scripted(json!({"error": "Sign in first"})).await, 1),
        ("gone", Site::new(|_, _| Reply::status(404)).await, 1),
        ("an outage", Site::new(|_, _| Reply::status(503)).await, 2),
    ] {
        let first = rig.resolve(site.job("/scripted")).await.refusal(reason::ALL_CONFIGS_FAILED);
        rig.engine.forget(&site.url("/scripted"));
        assert_eq!(rig.resolve(site.unity_job("/scripted")).await.refusal(reason::ALL_CONFIGS_FAILED), first);
        assert_eq!(site.requests().len(), extractions, "{case}");
    }
}
