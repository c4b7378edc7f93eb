//! The wrapper as a process, outside VRChat's folder.

use crate::mock::*;
use crate::{Home, text, vrchat_call};
use serde_json::json;
use std::fs;
use std::process::Stdio;

const CALL: [&str; 5] = ["--no-warnings", "-J", "--flat-playlist", "--", SOURCE];

#[test]
fn a_caller_that_is_not_the_game_may_be_given_any_host() {
    let home = Home::wrapped_elsewhere();
    let mock = Mock::beside(&home);
    let wrapper = start(&home, &vrchat_call(SOURCE));
    let request = mock.answer(RESOLVED);
    assert!(wrapper.wait_with_output().unwrap().status.success());
    assert_eq!(request["vrchat"], false);
    assert_eq!(request.get("direct_only"), None);
}

#[test]
fn json_is_printed_as_the_watchdog_gives_it() {
    let home = Home::wrapped_elsewhere();
    let mock = Mock::beside(&home);
    let wrapper = start(&home, &CALL);
    let request = mock.answer("{\"action\":\"resolved\",\"id\":ID,\"json\":\"{\\\"z\\\": 1.0, \\\"a\\\": null}\"}\n");
    assert_eq!(request["ytdlp_args"], json!(CALL[..3]));
    assert_eq!(request["url"], SOURCE);
    assert_eq!(text(wrapper.wait_with_output().unwrap().stdout), "{\"z\": 1.0, \"a\": null}\n");
}

#[test]
fn a_watchdog_that_gives_only_a_url_leaves_json_to_the_original() {
    let home = Home::wrapped_elsewhere();
    let mock = Mock::beside(&home);
    let wrapper = start(&home, &CALL);
    mock.answer(RESOLVED);
    assert_ran_original(wrapper, &CALL);
}

#[test]
fn a_setting_that_the_watchdog_cannot_see_leaves_json_to_the_original() {
    let home = Home::wrapped_elsewhere();
    let mock = Mock::beside(&home);
    let mut proxied = home.wrapper();
    proxied.env("https_proxy", "http://127.0.0.1:1").args(CALL).stdout(Stdio::piped()).stderr(Stdio::piped());
    assert_ran_original(proxied.spawn().unwrap(), &CALL);
    for folder in [home.folder.path(), &home.tools] {
        fs::write(folder.join("yt-dlp.conf"), "# Mine\r\n-f worst\r\n").unwrap();
        assert_ran_original(start(&home, &CALL), &CALL);
        fs::remove_file(folder.join("yt-dlp.conf")).unwrap();
    }
    mock.assert_not_asked();
}

#[test]
fn a_config_file_that_is_ignored_or_holds_only_comments_is_no_obstacle() {
    let home = Home::wrapped_elsewhere();
    let mock = Mock::beside(&home);
    for (config, call) in [("# Nothing yet\n\n", &CALL[..]), ("-f worst", &["--ignore-config", "-J", SOURCE])] {
        fs::write(home.tools.join("yt-dlp.conf"), config).unwrap();
        let wrapper = start(&home, call);
        mock.answer("{\"action\":\"resolved\",\"id\":ID,\"json\":\"{}\"}\n");
        assert_eq!(text(wrapper.wait_with_output().unwrap().stdout), "{}\n", "{config}");
    }
}

#[test]
#[cfg(unix)]
fn the_original_is_the_managed_ytdlp_or_else_the_first_real_one_on_path() {
    use crate::{WRAPPER, copy_program, fails_saying, succeeds};
    use std::os::unix::fs::PermissionsExt;

    let home = Home::wrapped_elsewhere();
    fs::remove_file(home.original()).unwrap();
    let at = |path: &str| home.folder.path().join(path);
    let add_ytdlp = |folder: &str| {
        fs::create_dir_all(at(folder)).unwrap();
        fs::write(at("script"), format!("#!/bin/sh\necho {folder} \"$@\"\n")).unwrap();
        fs::set_permissions(at("script"), PermissionsExt::from_mode(0o755)).unwrap();
        copy_program(&at("script"), &at(folder).join("yt-dlp"));
    };
    let mut version = home.wrapper();
    version.arg("--version").env("PATH", std::env::join_paths(["programs", "LocalLow", "bin"].map(at)).unwrap());
    copy_program(WRAPPER.as_ref(), &at("programs/yt-dlp"));
    add_ytdlp("LocalLow");
    fails_saying(&mut version, "Run `meshdog install`, or put yt-dlp on PATH");

    add_ytdlp("bin");
    assert_eq!(succeeds(&mut version), "bin --version\n");
    add_ytdlp("data/ytdlp/installs/x/bin");
    fs::write(at("data/ytdlp/current"), "x").unwrap();
    assert_eq!(succeeds(version.env("MESHDOG_DATA_DIR", at("data"))), "data/ytdlp/installs/x/bin --version\n");
}
