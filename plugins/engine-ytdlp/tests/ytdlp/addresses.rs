//! The rule on private addresses. One loopback address stands for the internet.

use crate::rig::*;
use meshdog_core::protocol::reason;
use meshdog_core::video::{Job, Player};
use meshdog_engine_common::testkit::{Expect, PUBLIC, Reply, Site, strict_rule};
use serde_json::json;
use std::path::Path;

const URLLIB: &str = "args = ['--compat-options', 'prefer-legacy-http-handler']";
const ROADS_IN: [&str; 7] = ["/address", "/name", "/number", "/refresh", "/playlist", "/video", "/moved"];

/// Pages that each lead to `private` in their own way. They can be asked for as from a proxy too.
fn lures(private: &Site) -> impl Fn(&str, &str) -> Reply + use<> {
    let port = private.address.port();
    let inside = private.url("");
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
    let private = Site::new(plain_pages).await;
    let public = Site::at(PUBLIC, plain_pages).await;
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

/// `mixed.invalid` is a name that the tests' plugin gives a private address first, and then a public one.
async fn check_names(ytdlp: &Path, toml: &str) {
    let public = Site::at(PUBLIC, |_, _| video_page(&format!("http://{PUBLIC}/a.mp4?a"))).await;
    let private = Site::new(|_, _| video_page("/a.mp4?a")).await;
    let job = |host, site: &Site| {
        Job::new(format!("http://{host}:{}/page", site.address.port()).parse().unwrap(), Player::Avpro)
    };
    let mut rule = strict_rule();
    rule.policy.allowed_private_hosts.0.push("localhost".to_owned().try_into().unwrap());
    let rig = Rig::with(ytdlp, toml, rule);

    rig.resolve(job("mixed.invalid", &public)).await.media();
    rig.resolve(job("mixed.invalid", &private)).await.refusal(reason::ALL_CONFIGS_FAILED);
    assert_eq!(private.traffic().connections, 0);

    rig.resolve(job("localhost", &private)).await.media();
    let by_address = private.url("/page");
    let lure = Site::new(move |_, _| Reply::redirect(&by_address)).await;
    let message = rig.resolve(job("localhost", &lure)).await.refusal(reason::ADDRESS_REFUSED);
    assert!(message.contains("policy.allowed_private_hosts"), "{message}");
}

#[tokio::test]
async fn a_name_is_reached_at_its_public_addresses_or_at_any_if_it_is_listed() {
    for toml in ["", URLLIB] {
        check_names(real_ytdlp().await, toml).await;
    }
}

#[tokio::test]
async fn a_refused_side_request_is_a_warning_and_hides_no_later_error() {
    let rig = Rig::with(real_ytdlp().await, "", strict_rule());
    let private = Site::new(plain_pages).await;
    let script = json!({"side_request": private.url("/token"), "error": "Sign in first"}).to_string();
    let public = Site::at(PUBLIC, move |_, _| Reply::ok("application/json", &*script)).await;
    let message = rig.resolve(public.job("/scripted")).await.refusal(reason::ALL_CONFIGS_FAILED);
    assert!(message.contains("Sign in first") && message.contains("allowed_private_hosts"), "{message}");
    assert_eq!(private.traffic().connections, 0);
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
    check_names(&ytdlp, "args = '--impersonate chrome'").await;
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
    let rig = Rig::new("args = '--enable-file-urls'").await;
    let other = Site::new(plain_pages).await;
    let file = rig.folder.path().join("page.html");
    std::fs::write(&file, format!("<html><video src='{}'></video>", other.url("/a.mp4"))).unwrap();
    for url in [format!("file://{}", file.display()), format!("ftp://{}/a", other.address)] {
        let site = scripted(json!({"_type": "url", "url": url})).await;
        rig.resolve(site.job("/scripted")).await.refusal(reason::ADDRESS_REFUSED);
    }
    assert_eq!(other.traffic().connections, 0);
}
