//! The wrapper as a process, before a watchdog that the test plays.

use crate::original::{COMPLAINT, EXIT_CODE, echo};
use crate::{Home, UNITY, WRAPPER, text, vrchat_call};
use meshdog_wrapper::paths::PORT_FILE;
use meshdog_wrapper::port::{End, Nonce, Port, Proof};
use serde_json::{Value, json};
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Output, Stdio};

const SOURCE: &str = "https://example.com/watch?v=1&list=2";

struct Mock {
    listener: TcpListener,
    port: Port,
}

impl Mock {
    fn beside(home: &Home) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = Port::new(listener.local_addr().unwrap().port()).unwrap();
        fs::write(home.tools.join(PORT_FILE), port.to_line()).unwrap();
        Self { listener, port }
    }

    fn greet(&self, port: &Port) -> TcpStream {
        let (mut stream, mut nonces) = (self.listener.accept().unwrap().0, [Nonce::default(); 2]);
        stream.read_exact(&mut nonces[0]).unwrap();
        stream.write_all(&[&nonces[1][..], &port.prove(End::Watchdog, nonces)].concat()).unwrap();
        stream
    }

    fn hear(&self) -> (Value, TcpStream) {
        let (mut stream, mut line) = (self.greet(&self.port), String::new());
        stream.read_exact(&mut Proof::default()).unwrap();
        BufReader::new(&stream).read_line(&mut line).unwrap();
        (serde_json::from_str(&line).unwrap(), stream)
    }

    /// Answers one request, with its id in place of `ID`.
    fn answer(&self, line: &str) -> Value {
        let (request, mut stream) = self.hear();
        let _hung_up = stream.write_all(line.replace("ID", &request["id"].to_string()).as_bytes());
        request
    }
}

fn start(home: &Home, arguments: &[&str]) -> Child {
    home.wrapper().args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[track_caller]
fn assert_ran_original(wrapper: Child, arguments: &[&str]) {
    let Output { status, stdout, stderr } = wrapper.wait_with_output().unwrap();
    assert_eq!((text(stdout), text(stderr)), (echo(arguments), COMPLAINT.into()));
    assert_eq!(status.code(), Some(EXIT_CODE.into()));
}

#[track_caller]
fn error_line(wrapper: Child) -> String {
    let Output { status, stdout, stderr } = wrapper.wait_with_output().unwrap();
    let error = text(stderr);
    assert!(!status.success() && stdout.is_empty(), "{error}");
    assert!(error.starts_with("ERROR: ") && error.lines().count() == 1, "{error}");
    error
}

const REFUSAL: &str =
    "{\"action\":\"fallback_native\",\"id\":ID,\"reason\":\"warp_down\",\"public_message\":\"Not\\nnow\"}\n";

#[test]
fn it_asks_for_what_vrchat_wants_and_prints_the_url_and_one_line_feed() {
    let home = Home::wrapped();
    let (mock, wrapper) = (Mock::beside(&home), start(&home, &vrchat_call(SOURCE)));
    let mut request =
        mock.answer("{\"action\":\"resolved\",\"id\":ID,\"url\":\"https://cdn.example/é\",\"new\":[]}\r\n");
    request.as_object_mut().unwrap().remove("id");
    let expected = json!({"action": "resolve", "url": SOURCE, "player": "unity", "maxHeight": 720,
        "vrchat_format_arg": UNITY, "wrapper_deadline_ms": 28000, "direct_only": true,
        "vrchat": {"allows_untrusted_urls": request["vrchat"]["allows_untrusted_urls"], "instance": "unknown", "refused_hosts": []}});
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
    mock.listener.set_nonblocking(true).unwrap();
    assert!(mock.listener.accept().is_err());
}

#[test]
fn with_no_watchdog_or_a_stale_port_the_original_runs() {
    let (home, call) = (Home::wrapped(), vrchat_call(SOURCE));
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
    let (home, call) = (Home::wrapped(), vrchat_call(SOURCE));
    let (mock, wrapper) = (Mock::beside(&home), start(&home, &call));
    let request = mock.answer(REFUSAL);
    let (fallback, _) = mock.hear();
    let (failure, _) = mock.hear();
    assert_eq!(text(wrapper.wait_with_output().unwrap().stdout), echo(&call));
    assert_eq!(fallback["action"], "og_fallback_notify");
    assert_eq!((&fallback["rid"], &fallback["reason"]), (&request["id"], &json!("warp_down")));
    assert_eq!(failure["action"], "wrapper_og_failed");
    assert_eq!((&failure["url"], &failure["exit_code"]), (&json!(SOURCE), &json!(EXIT_CODE)));
    assert_eq!(failure["error_preview"], "ERROR: Sign in to confirm");
}

#[test]
fn a_watchdog_that_dies_or_garbles_its_answer_leaves_it_to_the_original() {
    let (home, call) = (Home::wrapped(), vrchat_call(SOURCE));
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
    let (home, call) = (Home::wrapped(), vrchat_call(SOURCE));
    let (mock, wrapper) = (Mock::beside(&home), start(&home, &call));
    let _held_open = mock.hear();
    assert_ran_original(wrapper, &call);
}

#[test]
fn a_stranger_on_the_port_hears_only_a_nonce_and_is_not_believed() {
    let (home, call) = (Home::wrapped(), vrchat_call(SOURCE));
    let (mock, wrapper) = (Mock::beside(&home), start(&home, &call));
    let mut guessing = mock.greet(&Port::new(mock.port.number).unwrap());
    assert_eq!(guessing.read(&mut [0]).unwrap_or(0), 0);
    assert_ran_original(wrapper, &call);

    let (wrapper, mut heard) = (start(&home, &call), Vec::new());
    mock.listener.accept().unwrap().0.read_to_end(&mut heard).unwrap();
    assert_eq!(heard.len(), size_of::<Nonce>());
    assert_ran_original(wrapper, &call);
}

#[test]
fn with_no_original_it_says_so_and_gives_the_watchdogs_reason() {
    let home = Home::wrapped();
    fs::remove_file(home.original()).unwrap();
    assert!(error_line(start(&home, &["--version"])).contains("yt-dlp-og"));
    let (mock, wrapper) = (Mock::beside(&home), start(&home, &vrchat_call(SOURCE)));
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
    assert!(!meshdog_wrapper::is_wrapper(crate::MESHDOG.as_ref()));
}

#[test]
#[cfg(any(target_os = "linux", windows))]
fn killing_the_wrapper_ends_the_original() {
    let home = Home::wrapped();
    let (mock, mut wrapper) = (Mock::beside(&home), start(&home, &["-g", "https://example.com/hang"]));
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
    let (home, call) = (Home::wrapped(), vrchat_call(SOURCE));
    let file = home.tools.join("notes.txt");
    fs::write(&file, "notes").unwrap();
    home.wrapper().env("MESHDOG_PIPE__PATH", &file).args(call).output().unwrap();
    assert_eq!(fs::read_to_string(file).unwrap(), "notes");
}
