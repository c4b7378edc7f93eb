//! The rule on private addresses. One loopback address stands for the internet.

use crate::rig::*;
use meshdog_core::protocol::reason;
use meshdog_engine_common::testkit::{Expect, PUBLIC, Reply, Site, strict_rule};
use serde_json::json;
use std::path::Path;

const URLLIB: &str = "args = ['--compat-options', 'prefer-legacy-http-handler']";
const ROADS_IN: [&str; 7] = ["/address", "/name", "/number", "/refresh", "/playlist", "/video", "/moved"];

/// Pages that each lead to `private` in their own way. They can be asked for as from a proxy too.
fn lures(private: &Site) -> impl Fn(&str, &str) -> Reply + use<> {
    let (port, inside) = (private.address.port(), private.url(""));
    move |target, head| match &target[target.rfind('/').unwrap()..] {
        "/address" | "/moved.mp4" => Reply::redirect(&inside),
        "/name" => Reply::redirect(&format!("http://localhost:{port}/")),
        "/number" => Reply::redirect(&format!("http://2130706433:{port}/")),
        "/refresh" => Reply::ok("text/html", format!(r#"<html><meta http-equiv="refresh" content="0;url={inside}">"#)),
        "/playlist" => video_page(&format!("{inside}/a.m3u8")),
        "/video" => video_page(&format!("{inside}/a.mp4")),
        "/detour" => Reply::redirect("/fine"),
        path => plain_pages(path, head),
    }
}

async fn check_without_proxy(ytdlp: &Path, toml: &str) {
    let private = Site::new(plain_pages).await;
    let public = Site::at(PUBLIC, lures(&private)).await;
    let rig = Rig::with(ytdlp, toml, strict_rule());
    rig.resolve(private.job("/a")).await.refusal(reason::ADDRESS_REFUSED);
    for path in ROADS_IN {
        rig.resolve(public.job(path)).await.refusal(reason::ADDRESS_REFUSED);
    }
    assert_eq!(rig.resolve(public.job("/detour")).await.media().url, public.url("/fine.mp4"));
    assert_eq!(private.traffic().connections, 0);
}

async fn check_with_proxy(ytdlp: &Path, toml: &str) {
    let (private, public) = (Site::new(plain_pages).await, Site::at(PUBLIC, plain_pages).await);
    let proxy = Site::new(lures(&private)).await;
    let rig = Rig::with(ytdlp, &format!("proxy = '{}'\n{toml}", proxy.url("")), strict_rule());
    for path in ROADS_IN {
        rig.resolve(public.job(path)).await.refusal(reason::ADDRESS_REFUSED);
    }
    assert_eq!(rig.resolve(public.job("/detour")).await.media().url, public.url("/fine.mp4"));
    let for_public = format!("get {}/", public.url(""));
    assert!(proxy.requests().iter().all(|head| head.starts_with(&for_public)));
    assert_eq!(private.traffic().connections + public.traffic().connections, 0);
}

#[tokio::test]
async fn no_connection_is_made_to_a_private_address() {
    for toml in ["", URLLIB] {
        check_without_proxy(real_ytdlp().await, toml).await;
    }
}

#[tokio::test]
async fn a_private_proxy_is_used_but_not_sent_to_a_private_address() {
    for toml in ["", URLLIB] {
        check_with_proxy(real_ytdlp().await, toml).await;
    }
}

#[tokio::test]
#[ignore = "needs a yt-dlp with curl_cffi, named by YTDLP_WITH_CURL"]
async fn the_rule_holds_while_impersonating_a_browser() {
    let ytdlp = std::path::PathBuf::from(std::env::var_os("YTDLP_WITH_CURL").unwrap());
    check_without_proxy(&ytdlp, "args = '--impersonate chrome'").await;
    check_with_proxy(&ytdlp, "args = '--impersonate chrome'").await;
}

#[tokio::test]
async fn a_resolved_url_may_not_name_a_private_host() {
    let rig = Rig::with(real_ytdlp().await, "", strict_rule());
    let private = Site::new(plain_pages).await;
    let script = json!({"url": private.url("/a.mp4")}).to_string();
    let public = Site::at(PUBLIC, move |_, _| Reply::ok("application/json", &*script)).await;
    rig.resolve(public.job("/scripted")).await.refusal(reason::ADDRESS_REFUSED);
    assert_eq!(private.traffic().connections, 0);
}

#[tokio::test]
async fn other_schemes_are_never_opened() {
    let (rig, other) = (Rig::new("args = '--enable-file-urls'").await, Site::new(plain_pages).await);
    let file = rig.folder.path().join("page.html");
    std::fs::write(&file, format!("<html><video src='{}'></video>", other.url("/a.mp4"))).unwrap();
    for url in [format!("file://{}", file.display()), format!("ftp://{}/a", other.address)] {
        let site = scripted(json!({"_type": "url", "url": url})).await;
        rig.resolve(site.job("/scripted")).await.refusal(reason::ADDRESS_REFUSED);
    }
    assert_eq!(other.traffic().connections, 0);
}
