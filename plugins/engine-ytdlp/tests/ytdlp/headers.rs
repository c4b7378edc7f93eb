//! Streams that need headers, and looking for that without harm.

use crate::rig::*;
use meshdog_core::protocol::reason;
use meshdog_core::video::{Delivery, Job};
use meshdog_core::{Engine, lock};
use meshdog_engine_common::testkit::{Expect, MP4, Reply, Site, is_cached};
use serde_json::json;
use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

fn playlist(key: &str, segment: &str) -> Reply {
    let text = format!(
        "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXT-X-KEY:METHOD=AES-128,URI=\"{key}\"\n#EXTINF:4,\n{segment}\n#EXT-X-ENDLIST\n"
    );
    Reply::ok("application/vnd.apple.mpegurl", text)
}

async fn site() -> Site {
    Site::new(|path, head| match path {
        "/fussy.mp4" if !head.contains("referer: ") => Reply::status(403),
        "/polite.mp4" if !head.contains("referer: ") => Reply::redirect("/text"),
        "/member.mp4" if !head.contains("cookie: pass=1") => Reply::status(401),
        "/dead.mp4" => Reply::status(404),
        "/slow.mp4" => Reply::Silence,
        "/text" => Reply::ok("text/html", "<html><title>Only words</title></html>"),
        "/member" => Reply::Page(200, "Set-Cookie: pass=1\r\n".into(), "<html><video src=/member.mp4></video>".into()),
        "/segment" => video_page("/segment.m3u8"),
        "/segment.m3u8" => playlist("easy.mp4", "fussy.mp4"),
        "/key" => video_page("/key.m3u8"),
        "/key.m3u8" => playlist("fussy.mp4", "easy.mp4"),
        "/ticket" => video_page("/fussy.mp4?ticket=1"),
        _ => plain_pages(path, head),
    })
    .await
}

/// After a failure to play the engine waits longer for a site, so these tests hold on a busy machine.
fn thorough(rig: &Rig, job: Job) -> Job {
    rig.engine.forget(job.url.as_str());
    job
}

#[tokio::test]
async fn only_a_stream_that_really_needs_headers_is_relayed_or_refused() {
    let rig = Rig::new("").await;
    let site = site().await;
    for path in ["/fussy", "/polite", "/segment", "/key"] {
        let tracks = rig.resolve(thorough(&rig, site.job(path))).await.tracks();
        assert!(tracks.main.headers.contains(&("Referer".into(), site.url(path))), "{path}");
        assert!(tracks.otherwise.refusal(reason::HEADERS_REQUIRED).contains("Referer"), "{path}");
    }
    // These are sent a Referer too. The first does not care, and the second fails either way.
    for path in ["/easy", "/dead"] {
        assert_eq!(rig.resolve(site.job(path)).await.media().url, site.url(&format!("{path}.mp4")));
    }
}

#[tokio::test]
async fn tracks_carry_the_cookies_of_their_own_host_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, ".other.example\tTRUE\t/\tFALSE\t0\tsession\t1").unwrap();
    let rig = Rig::new(&format!("cookies_file = '{}'", file.path().display())).await;
    let site = site().await;
    let tracks = rig.resolve(thorough(&rig, site.job("/member"))).await.tracks();
    let cookies: Vec<_> = tracks.cookies.iter().map(|it| [&it.name, it.value.expose(), &it.domain]).collect();
    assert_eq!(cookies, [["pass", "1", "127.0.0.1"]]);
    assert!(tracks.main.headers.iter().all(|(name, _)| name != "Cookie"));
    assert!(tracks.otherwise.refusal(reason::HEADERS_REQUIRED).contains("Cookie"));
}

#[tokio::test]
async fn a_ticket_on_an_unknown_page_is_left_alone_until_it_fails_to_play() {
    let rig = Rig::new("").await;
    let site = site().await;
    rig.resolve(site.job("/ticket")).await.media();
    assert_eq!(site.requests().len(), 1);
    rig.resolve(thorough(&rig, site.job("/ticket"))).await.tracks();
}

#[tokio::test]
async fn a_single_use_link_that_looking_has_spent_is_replaced() {
    let spent = Mutex::new(HashSet::new());
    let files = Site::new(move |_, head| match lock(&spent).insert(head.lines().next().map(String::from)) {
        true => Reply::ok("video/mp4", MP4),
        false => Reply::status(403),
    })
    .await;
    let file = files.url("/a.mp4?expire=9000000000&ticket=");
    let tickets = AtomicUsize::new(0);
    let site = Site::new(move |_, _| {
        let url = format!("{file}{}", tickets.fetch_add(1, Ordering::Relaxed));
        Reply::ok("application/json", json!({"url": url, "http_headers": {"Referer": "http://a.example/"}}).to_string())
    })
    .await;
    let rig = Rig::new("").await;
    let job = thorough(&rig, site.job("/scripted"));
    for expected in ["ticket=1", "ticket=3"] {
        let media = rig.resolve(job.clone()).await.media();
        assert!(media.url.ends_with(expected) && !files.requests().concat().contains(expected), "{}", media.url);
        assert!(!is_cached(&media));
    }
}

#[tokio::test]
async fn a_slow_host_is_given_as_yt_dlp_would_give_it() {
    let rig = Rig::new("").await;
    let site = site().await;
    assert_eq!(rig.resolve(site.job("/slow")).await.media().url, site.url("/slow.mp4"));
}

#[tokio::test]
async fn a_stream_that_is_not_yet_available_is_not_tried() {
    let rig = Rig::new("").await;
    let files = site().await;
    let headers = json!({"Referer": "http://a.example/"});
    let site =
        scripted(json!({"url": files.url("/a.mp4"), "available_at": 9_000_000_000_u64, "http_headers": headers})).await;
    let media = rig.resolve(site.job("/scripted")).await.without_gateway().media();
    assert_eq!(media.available_at.unwrap().as_second(), 9_000_000_000);
    assert_eq!(files.traffic().connections, 0);
}

#[tokio::test]
async fn a_stream_that_is_bound_to_another_address_than_the_players_is_relayed_by_the_same_route() {
    let site = scripted(json!({"url": "http://127.0.0.1/a.mp4?ip=192.0.2.1"})).await;
    let job = |delivery| Job { delivery, ..site.job("/scripted") };
    let plain = Rig::new("").await;
    plain.resolve(job(Delivery::LocalGateway)).await.media();
    assert_eq!(plain.resolve(job(Delivery::RemoteGateway)).await.tracks().route.proxy, None);

    // This site answers any request alike, so it serves as its own proxy.
    let proxied = Rig::new(&format!("args = '--force-ipv4 --proxy {}'", site.url(""))).await;
    let route = proxied.resolve(job(Delivery::LocalGateway)).await.tracks().route;
    assert_eq!(route.proxy.unwrap().expose(), site.url(""));
    assert_eq!(route.source_address, Some([0, 0, 0, 0].into()));
}
