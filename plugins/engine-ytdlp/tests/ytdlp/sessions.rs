//! A warm worker carries nothing from one job to the next.

use crate::rig::*;
use meshdog_core::protocol::reason;
use meshdog_core::video::Job;
use meshdog_engine_common::testkit::{Expect, Reply, Site};
use serde_json::json;
use std::path::Path;

async fn check_cookies(ytdlp: &Path, toml: &str) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "127.0.0.1\tFALSE\t/\tFALSE\t0\tmember\tyes").unwrap();
    let setting = |cookie: &str| {
        Reply::Page(200, format!("Set-Cookie: {cookie}; Path=/\r\n"), "<html><video src=/a.mp4></video>".into())
    };
    let site = Site::new(move |path, head| match path {
        "/share" => setting("owner=yes"),
        "/sign-out" => setting("member=no"),
        "/private" if !head.contains("owner=yes") => Reply::status(403),
        "/club" if !head.contains("member=yes") => Reply::status(403),
        _ => plain_pages(path, head),
    })
    .await;
    let rig =
        Rig::with(ytdlp, &format!("workers = 1\ncookies_file = '{}'\n{toml}", file.path().display()), open_rule());
    rig.resolve(site.job("/share")).await.media();
    rig.resolve(site.job("/private")).await.refusal(reason::ALL_CONFIGS_FAILED);
    rig.resolve(site.job("/sign-out")).await.media();
    rig.resolve(site.job("/club")).await.media();
    assert_eq!(rig.started().len(), 1);
}

#[tokio::test]
async fn each_job_starts_from_the_configured_cookies() {
    for toml in ["", "args = '--compat-options prefer-legacy-http-handler'"] {
        check_cookies(real_ytdlp().await, toml).await;
    }
}

#[tokio::test]
#[ignore = "needs a yt-dlp with curl_cffi, named by YTDLP_WITH_CURL"]
async fn each_job_starts_from_the_configured_cookies_while_impersonating_a_browser() {
    let ytdlp = std::path::PathBuf::from(std::env::var_os("YTDLP_WITH_CURL").unwrap());
    check_cookies(&ytdlp, "args = '--impersonate chrome'").await;
}

#[tokio::test]
async fn an_extractor_finds_nothing_that_it_left_and_warns_each_job() {
    let rig = Rig::new("workers = 1").await;
    let files = Site::new(plain_pages).await;
    let warning = "The cookies are no longer valid";
    let site = scripted(json!({"leaves_state": true, "warning": warning, "url": files.url("/a.mp4")})).await;
    for _ in 0..2 {
        let (outcome, warnings) = rig.resolve_logged(Job { may_reuse: false, ..site.job("/scripted") }).await;
        outcome.without_gateway().media();
        assert!(warnings.contains(warning), "{warnings}");
    }
    assert_eq!((site.requests().len(), rig.started().len()), (2, 1));
    assert!(!site.requests().concat().contains("x-forwarded-for"));
}
