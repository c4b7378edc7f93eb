//! The wrapper as a process, in VRChat's folder.

use crate::mock::*;
use crate::original::{COMPLAINT, EXIT_CODE, echo};
use crate::{Home, UNITY, WRAPPER, text, vrchat_call};
use meshdog_vrchat::testkit::log;
use meshdog_wrapper::paths::PORT_FILE;
use meshdog_wrapper::port::{Nonce, Port};
use serde_json::json;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::process::Output;

#[test]
fn it_asks_for_what_vrchat_wants_and_prints_the_url_and_one_line_feed() {
    let home = Home::wrapped();
    let mock = Mock::beside(&home);
    let wrapper = start(&home, &vrchat_call(SOURCE));
    let mut request =
        mock.answer("{\"action\":\"resolved\",\"id\":ID,\"url\":\"https://cdn.example/é\",\"new\":[]}\r\n");
    request.as_object_mut().unwrap().retain(|field, _| field != "id" && field != "vrchat");
    let expected = json!({"action": "resolve", "url": SOURCE, "player": "unity", "maxHeight": 720,
        "vrchat_format_arg": UNITY, "wrapper_deadline_ms": 28000, "direct_only": true});
    assert_eq!(request, expected);
    let Output { status, stdout, stderr } = wrapper.wait_with_output().unwrap();
    assert!(status.success() && stderr.is_empty());
    assert_eq!(text(stdout), "https://cdn.example/é\n");
}

#[test]
fn any_other_call_reaches_the_original_unchanged_and_not_the_watchdog() {
    let home = Home::wrapped();
    let mock = Mock::beside(&home);
    let awkward = ["", "a \"b\" c\\", "%PATH% & é", "-o"];
    for call in [&["--version"][..], &["-J", "--proxy", "", SOURCE], &["-g", "--dump-json", SOURCE], &awkward] {
        assert_ran_original(start(&home, call), call);
    }
    mock.assert_not_asked();
}

#[test]
fn with_no_watchdog_or_a_stale_port_the_original_runs() {
    let home = Home::wrapped();
    let call = vrchat_call(SOURCE);
    assert_ran_original(start(&home, &call), &call);
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    for stale in [Port::new(closed.local_addr().unwrap().port()).unwrap().to_line(), "damaged".into()] {
        fs::write(home.tools.join(PORT_FILE), stale).unwrap();
        assert_ran_original(start(&home, &call), &call);
    }
}

#[test]
fn after_a_refusal_the_original_runs_and_the_watchdog_hears_how_it_went() {
    let home = Home::wrapped();
    let call = vrchat_call(SOURCE);
    let mock = Mock::beside(&home);
    let wrapper = start(&home, &call);
    let request = mock.answer(REFUSAL);
    let (fallback, _) = mock.hear();
    let (failure, _) = mock.hear();
    assert_eq!(wrapper.wait_with_output().unwrap().status.code(), Some(EXIT_CODE.into()));
    assert_eq!(fallback["action"], "og_fallback_notify");
    assert_eq!((&fallback["rid"], &fallback["reason"]), (&request["id"], &json!("warp_down")));
    assert_eq!(failure["action"], "wrapper_og_failed");
    assert_eq!((&failure["url"], &failure["exit_code"]), (&json!(SOURCE), &json!(EXIT_CODE)));
    assert_eq!(failure["error_preview"], "ERROR: Sign in to confirm");
}

#[test]
fn it_reports_the_instance_and_the_refusals_that_the_games_log_shows() {
    let home = Home::wrapped();
    let mock = Mock::beside(&home);
    let refusal =
        "Attempted to play an untrusted URL (Domain: localhost) that is not allowlisted for public instances.";
    log(&home.tools, &["[Behaviour] Joining wrld_1:2~friends(usr_3)", refusal]);
    let wrapper = start(&home, &vrchat_call(SOURCE));
    let request = mock.answer(RESOLVED);
    assert!(wrapper.wait_with_output().unwrap().status.success());
    assert_eq!(request["vrchat"]["instance"], "private");
    assert_eq!(request["vrchat"]["refused_hosts"], json!(["localhost"]));
    assert_eq!(request["direct_only"], true);
}

#[test]
fn the_watchdogs_advice_is_an_error_only_if_the_original_fails_too() {
    let home = Home::wrapped();
    let plays = "https://example.com/plays";
    let by_rule = REFUSAL.replace("warp_down", "original");
    let repetition = REFUSAL.replace("Not\\nnow", "Sign in to confirm");
    for (case, call, refusal, expected) in [
        ("it fails", &["-g", SOURCE][..], REFUSAL, format!("{COMPLAINT}ERROR: meshdog: Not now\n")),
        ("it succeeds", &["-g", plays], REFUSAL, "WARNING: meshdog: the original yt-dlp was used: Not now\n".into()),
        ("no warnings are wanted", &["--no-warnings", "-g", plays], REFUSAL, String::new()),
        ("a rule asks for the original", &["-g", SOURCE], &by_rule, COMPLAINT.into()),
        ("it says the same", &["-g", SOURCE], &repetition, COMPLAINT.into()),
    ] {
        let mock = Mock::beside(&home);
        let wrapper = start(&home, call);
        mock.answer(refusal);
        drop(mock);
        let Output { stdout, stderr, .. } = wrapper.wait_with_output().unwrap();
        assert_eq!(text(stdout), echo(call), "{case}");
        assert_eq!(text(stderr), expected, "{case}");
    }
}

#[test]
fn a_blocked_url_is_an_error_and_the_original_is_not_run() {
    let home = Home::wrapped();
    let mock = Mock::beside(&home);
    for call in [["-g", SOURCE], ["-J", SOURCE]] {
        let wrapper = start(&home, &call);
        mock.answer(&REFUSAL.replace("warp_down", "blocked"));
        assert_eq!(error_line(wrapper), "ERROR: meshdog: Not now\n");
    }
}

#[test]
fn a_watchdog_that_dies_or_garbles_its_answer_leaves_it_to_the_original() {
    let home = Home::wrapped();
    let call = vrchat_call(SOURCE);
    let mock = Mock::beside(&home);
    for answer in [
        "",
        "not JSON\n",
        r#"{"action":"resolved","id":ID,"url":"https://cdn.exa"#,
        r#"{"action":"resolved","id":ID}"#,
        r#"{"action":"resolved","id":"another's","url":"https://cdn.example/v"}"#,
        r#"{"action":"resolved","id":ID,"url":"https://cdn.example/v\nsecond line"}"#,
        r#"{"action":"resolved","id":ID,"url":"file:///v.mp4"}"#,
        r#"{"action":"welcome","id":ID,"url":"https://cdn.example/v"}"#,
        &"[".repeat(5 << 20),
    ] {
        let wrapper = start(&home, &call);
        mock.answer(answer);
        assert_ran_original(wrapper, &call);
    }
}

#[test]
#[ignore = "needs 28 seconds"]
fn a_watchdog_that_hangs_leaves_it_to_the_original() {
    let home = Home::wrapped();
    let call = vrchat_call(SOURCE);
    let mock = Mock::beside(&home);
    let wrapper = start(&home, &call);
    let _held_open = mock.hear();
    assert_ran_original(wrapper, &call);
}

#[test]
fn a_stranger_on_the_port_hears_only_a_nonce_and_is_not_believed() {
    let home = Home::wrapped();
    let call = vrchat_call(SOURCE);
    let mock = Mock::beside(&home);
    let wrapper = start(&home, &call);
    let mut guessing = mock.greet(&Port::new(mock.port.number).unwrap());
    assert_eq!(guessing.read(&mut [0]).unwrap_or(0), 0);
    assert_ran_original(wrapper, &call);

    let wrapper = start(&home, &call);
    let mut heard = Vec::new();
    mock.listener.accept().unwrap().0.read_to_end(&mut heard).unwrap();
    assert_eq!(heard.len(), size_of::<Nonce>());
    assert_ran_original(wrapper, &call);
}

#[test]
fn with_no_original_it_says_so_and_gives_the_watchdogs_reason() {
    let home = Home::wrapped();
    fs::remove_file(home.original()).unwrap();
    assert!(error_line(start(&home, &["--version"])).contains("yt-dlp-og"));
    let mock = Mock::beside(&home);
    let wrapper = start(&home, &vrchat_call(SOURCE));
    mock.answer(REFUSAL);
    assert!(error_line(wrapper).contains("Not now"));
}

#[test]
fn it_runs_neither_a_copy_of_itself_nor_a_loop() {
    let home = Home::wrapped();
    assert!(error_line(start(&home, &["loop"])).contains("runs the wrapper again"));
    fs::remove_file(home.original()).unwrap();
    fs::write(home.original(), [&fs::read(WRAPPER).unwrap()[..], b"another version"].concat()).unwrap();
    assert!(error_line(start(&home, &["--version"])).contains("a copy of the wrapper"));
}

#[test]
fn only_the_wrapper_bears_its_mark() {
    assert!(meshdog_wrapper::is_wrapper(WRAPPER.as_ref()));
    assert!(!meshdog_wrapper::is_wrapper(crate::MESHDOG.as_ref()));
}

#[test]
#[cfg(any(target_os = "linux", windows))]
fn killing_the_wrapper_ends_the_original() {
    assert_ends_with_the_wrapper("https://example.com/hang");
}

/// A packed yt-dlp is a loader and its child, which does the work.
#[test]
#[cfg(windows)]
fn killing_the_wrapper_ends_the_originals_child() {
    assert_ends_with_the_wrapper("https://example.com/hang-in-a-child");
}

#[cfg(any(target_os = "linux", windows))]
fn assert_ends_with_the_wrapper(url: &str) {
    let home = Home::wrapped();
    let mock = Mock::beside(&home);
    let mut wrapper = start(&home, &["-g", url]);
    mock.answer(REFUSAL);
    let _notice_of_the_start = mock.listener.accept().unwrap();
    let mut lines = BufReader::new(wrapper.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "started");
    wrapper.kill().unwrap();
    wrapper.wait().unwrap();
    assert_eq!(lines.next(), None);
}

#[test]
#[cfg(windows)]
fn the_original_gets_a_temporary_folder_that_it_can_write_at_low_integrity() {
    let home = Home::wrapped();
    let temp = meshdog_wrapper::paths::local_low().unwrap().join("Temp");
    let printed = text(start(&home, &["temp"]).wait_with_output().unwrap().stdout);
    assert_eq!(printed, format!("{0}\n{0}\n", temp.display()));
    assert!(temp.is_dir());
}

#[test]
#[cfg(windows)]
fn a_pipe_that_is_really_a_file_is_not_written_over() {
    let home = Home::wrapped();
    let call = vrchat_call(SOURCE);
    let file = home.tools.join("notes.txt");
    fs::write(&file, "notes").unwrap();
    home.wrapper().env("MESHDOG_PIPE__PATH", &file).args(call).output().unwrap();
    assert_eq!(fs::read_to_string(file).unwrap(), "notes");
}
