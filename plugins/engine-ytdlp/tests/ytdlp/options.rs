//! Cookies and arguments, and what clients may learn of them.

use crate::rig::*;
use meshdog_core::Engine;
use meshdog_core::protocol::reason;
use meshdog_core::video::{Job, Player};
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
    let file = tempfile::NamedTempFile::new().unwrap();
    let site = club("member=yes").await;
    let rig = Rig::new(&format!("cookies_file = '{}'", file.path().display())).await;
    rig.resolve(site.job("/page")).await.refusal(reason::ALL_CONFIGS_FAILED);
    let saved = "\u{feff}127.0.0.1 FALSE / FALSE 0 member yes\r\nnot a cookie\r\n";
    fs::write(&file, saved).unwrap();
    rig.resolve(site.job("/page")).await.media();
    rig.engine.stop().await;
    assert_eq!(fs::read_to_string(&file).unwrap(), saved);
}

#[tokio::test]
async fn a_cookie_file_may_be_in_utf_16() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let site = club("member=yes").await;
    let rig = Rig::new(&format!("cookies_file = '{}'", file.path().display())).await;
    let saved = "\u{feff}# Netscape HTTP Cookie File\r\n127.0.0.1\tFALSE\t/\tFALSE\t0\tmember\tyes\r\n";
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        fs::write(&file, saved.encode_utf16().flat_map(to_bytes).collect::<Vec<_>>()).unwrap();
        rig.resolve(site.job("/page")).await.media();
    }
}

#[tokio::test]
async fn a_cookie_file_without_valid_cookies_is_named() {
    for content in ["\0\0\0\0", "127.0.0.1\tFALSE\t/\tFALSE\t1000\texpired\tyes"] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, content).unwrap();
        let name = file.path().display().to_string();
        let rig = Rig::new(&format!("cookies_file = '{name}'")).await;
        let problems = inspect(&rig.options, rig.folder.path()).await.unwrap().problems;
        assert!(problems.iter().any(|problem| problem.contains(&name)), "{problems:?}");
    }
}

#[tokio::test]
async fn cookies_come_from_a_browser() {
    let profile = tempfile::tempdir().unwrap();
    let site = club("member=yes").await;
    let sql = "create table moz_cookies(host, name, value, path, expiry, isSecure, originAttributes);
        insert into moz_cookies values('127.0.0.1', 'member', 'yes', '/', 9000000000, 0, '');";
    let mut python = std::process::Command::new("python3");
    python.args(["-c", "import sqlite3, sys; sqlite3.connect('cookies.sqlite').executescript(sys.argv[1])", sql]);
    assert!(python.current_dir(&profile).status().unwrap().success());
    let rig = Rig::new(&format!("cookies_from_browser = 'firefox:{}'", profile.path().display())).await;
    rig.resolve(site.job("/page")).await.media();
}

#[tokio::test]
async fn the_users_own_config_files_are_ignored() {
    let rig = Rig::new("").await;
    let site = Site::new(plain_pages).await;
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
async fn no_part_of_a_url_but_its_host_reaches_a_message() {
    let rig = Rig::new("").await;
    let gone = Site::new(|_, _| Reply::status(404)).await;
    let quoting = scripted(json!({"warning": "hush0123 is old", "error": "No such token: hush0123"})).await;
    for url in [
        gone.url("/stream?key=hush"),
        gone.url("/s/hush"),
        gone.url("/s/hush%20hush:%20hush.html"),
        gone.url("/").replace("//", "//me:hush@"),
        quoting.url("/scripted/hush0123/a"),
        quoting.url("/scripted?token=hush0123"),
    ] {
        let (outcome, warnings) = rig.resolve_logged(Job::new(url.parse().unwrap(), Player::Avpro)).await;
        let told = outcome.refusal(reason::ALL_CONFIGS_FAILED) + &warnings;
        assert!(!told.contains("hush"), "{url}: {told}");
    }
}

#[tokio::test]
async fn a_warning_is_raised_only_if_it_explains_a_refusal_or_calls_for_action() {
    let rig = Rig::new("").await;
    let url = "http://127.0.0.1/a.mp4";
    for (case, script, is_raised) in [
        ("harmless", json!({"warning": "No thumbnail", "url": url}), false),
        ("stale cookies", json!({"warning": "The cookies are no longer valid", "url": url}), true),
        ("unsolved challenge", json!({"warning": "n challenge solving failed", "url": url}), true),
        ("before a refusal", json!({"warning": "No thumbnail", "error": "Sign in"}), true),
    ] {
        let site = scripted(script.clone()).await;
        let warning = script["warning"].as_str().unwrap();
        let (outcome, warnings) = rig.resolve_logged(site.job("/scripted")).await;
        assert_eq!(warnings.contains(warning), is_raised, "{case}");
        if script.get("error").is_some() {
            assert!(outcome.refusal(reason::ALL_CONFIGS_FAILED).contains(warning), "{case}");
        }
    }
}

#[test]
fn the_engine_says_when_it_has_a_proxy() {
    for toml in [
        "proxy = 'http://127.0.0.1:1'",
        "args = '--proxy http://127.0.0.1:1'",
        "configs = [{ name = 'a', proxy = 'http://127.0.0.1:1' }]",
        "configs = [{ name = 'a', args = ['--proxy=http://127.0.0.1:1'] }]",
    ] {
        assert!(Ytdlp::new(options(toml), "data".as_ref(), open_rule()).unwrap().uses_proxy(), "{toml}");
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
