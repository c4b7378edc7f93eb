//! Cookies, arguments and configs, and what clients may learn of them.

use crate::rig::*;
use meshdog_core::Engine;
use meshdog_core::protocol::reason;
use meshdog_engine_common::testkit::{Expect, Reply, Site};
use meshdog_engine_ytdlp::{Ytdlp, inspect};
use serde_json::json;
use std::fs;

/// Its pages want `wanted` in the request, and set a cookie. Its videos are open to all.
async fn club(wanted: &'static str) -> Site {
    Site::new(move |path, head| match path {
        "/page" if !head.contains(wanted) => Reply::status(403),
        "/page" => Reply::Page(200, "Set-Cookie: new=1\r\n".into(), "<html><video src=/a.mp4></video>".into()),
        _ => plain_pages(path, head),
    })
    .await
}

#[tokio::test]
async fn a_cookie_file_is_read_as_saved_and_again_when_changed_but_never_written() {
    let (file, site) = (tempfile::NamedTempFile::new().unwrap(), club("member=yes").await);
    let rig = Rig::new(&format!("cookies_file = '{}'", file.path().display())).await;
    rig.resolve(site.job("/page")).await.refusal(reason::ALL_CONFIGS_FAILED);
    let saved = "\u{feff}127.0.0.1 FALSE / FALSE 0 member yes\r\nnot a cookie\r\n";
    fs::write(&file, saved).unwrap();
    rig.resolve(site.job("/page")).await.media();
    rig.engine.stop().await;
    assert_eq!(fs::read_to_string(&file).unwrap(), saved);
}

#[tokio::test]
async fn cookies_come_from_a_browser() {
    let (profile, site) = (tempfile::tempdir().unwrap(), club("member=yes").await);
    let sql = "create table moz_cookies(host, name, value, path, expiry, isSecure, originAttributes);
        insert into moz_cookies values('127.0.0.1', 'member', 'yes', '/', 9000000000, 0, '');";
    let mut python = std::process::Command::new("python3");
    python.args(["-c", "import sqlite3, sys; sqlite3.connect('cookies.sqlite').executescript(sys.argv[1])", sql]);
    assert!(python.current_dir(&profile).status().unwrap().success());
    let rig = Rig::new(&format!("cookies_from_browser = 'firefox:{}'", profile.path().display())).await;
    rig.resolve(site.job("/page")).await.media();
}

#[tokio::test]
async fn configs_are_tried_in_turn_and_the_one_that_worked_is_named() {
    let toml = "args = ['--add-headers', 'X-All:1']
        configs = [{ name = 'plain' }, { name = 'key', args = '--add-headers X-Key:2' }, { name = 'last' }]";
    let (rig, site) = (Rig::new(toml).await, club("x-key: 2").await);
    let (outcome, warnings) = rig.resolve_logged(site.job("/page")).await;
    assert_eq!(outcome.media().config.unwrap(), "key");
    assert!(warnings.contains("plain failed") && warnings.contains("403"), "{warnings}");
    let pages: Vec<_> = site.requests().into_iter().filter(|it| it.starts_with("get /page")).collect();
    assert!(pages.len() == 2 && pages.iter().all(|head| head.contains("x-all: 1")));
    rig.resolve(club("never").await.job("/page")).await.refusal(reason::ALL_CONFIGS_FAILED);
}

#[tokio::test]
async fn the_users_own_config_files_are_ignored() {
    let (rig, site) = (Rig::new("").await, Site::new(plain_pages).await);
    let folder = rig.folder.path().join("config/yt-dlp");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("config"), "--no-such-option").unwrap();
    rig.resolve(site.job("/a")).await.media();
}

#[tokio::test]
async fn warnings_and_errors_reach_the_client_without_secrets_or_paths() {
    let rig = Rig::new("args = ['--username', 'alice', '--password', 'hunter2']").await;
    let text = r"No: alice hunter2 /srv/private/a '/srv/my private/b' C:\private\c https://u:private@site.example/private?private";
    let site = scripted(json!({"warning": text, "error": text})).await;
    let (outcome, warnings) = rig.resolve_logged(site.job("/scripted")).await;
    for told in [outcome.refusal(reason::ALL_CONFIGS_FAILED), warnings] {
        assert!(told.contains("No: ") && told.contains("https://site.example"), "{told}");
        assert!(!["alice", "hunter2", "private"].iter().any(|it| told.contains(it)), "{told}");
    }
}

#[tokio::test]
async fn a_broken_config_is_explained_to_the_user_but_not_to_clients() {
    let site = Site::new(plain_pages).await;
    for (toml, cause) in [
        ("args = '--no-such-option'", "--no-such-option"),
        ("cookies_file = '/nowhere/jar.txt'", "/nowhere/jar.txt"),
        ("cookies_from_browser = 'mosaic'", "mosaic"),
    ] {
        let rig = Rig::new(toml).await;
        let problems = inspect(&rig.options, rig.folder.path()).await.unwrap().problems;
        assert!(matches!(&problems[..], [only] if only.contains(cause)), "{problems:?}");
        let told = rig.resolve(site.job("/a")).await.refusal(reason::ALL_CONFIGS_FAILED);
        assert!(told.contains("meshdog doctor") && !told.contains(cause), "{told}");
    }
}

#[test]
fn senseless_options_are_errors() {
    for (toml, cause) in [
        ("configs = [{ args = '-4' }]", "needs a `name`"),
        ("configs = [{ name = 'a' }, { name = 'a' }]", "named `a`"),
        ("configs = [{ name = 'a', proxy = 'host' }]", "`proxy` must be"),
    ] {
        let error = Ytdlp::new(options(toml), "data".as_ref(), open_rule()).err().unwrap();
        assert!(format!("{error:#}").contains(cause), "{error:#}");
    }
}
