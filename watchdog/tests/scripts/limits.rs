//! A script that fails, or goes past a limit, costs no caller an answer.

use crate::rig::*;
use crate::support::*;

const VIDEO: &str = "https://video.example/a";

#[tokio::test]
async fn an_error_in_any_hook_is_logged_with_its_line_and_the_request_goes_on() {
    let script = "fn request(request) { throw 1 }
        fn outgoing(message) { if role() == \"node\" { missing() } }
        fn incoming(message) { if role() == \"node\" { consume(); throw 3 } }
        fn engine(request) { wait(1, || {
            throw 5 }) }
        fn answer(request, answer) { #{ url: 6 } }";
    let mut watchdog = End::watchdog(&[script, ENGINE], "").await;
    assert_eq!(watchdog.resolves(VIDEO).await, playback(VIDEO));
    let lines = ["0.rhai:1: 1", "0.rhai:2: Function not found: missing", "0.rhai:3: 3", "0.rhai:5: 5", "what `answer`"];
    for line in lines {
        watchdog.process.rest_of_line(line).await;
    }
}

#[tokio::test]
async fn each_limit_stops_a_script_and_names_itself() {
    let cases = [
        ("loop {}", "0.rhai:2: it went past plugins.script.limits.steps"),
        ("loop { try { loop {} } catch {} }", "limits.steps"),
        ("let text = \"x\"; loop { text += text }", "limits.memory_mib"),
        ("let list = [1]; loop { list += list }", "limits.memory_mib"),
        ("request(request)", "nested more than 16 deep"),
        ("sleep(1000)", "0.rhai:2: sleep: it would hold up every caller"),
        ("loop { after(600000, || 1) }", "limits.timers"),
        ("let f = 0; f = || f; request.f = f; request", "nested too deeply"),
    ];
    for (body, expected) in cases {
        let mut watchdog = End::watchdog(&[&format!("\nfn request(request) {{ {body} }}"), ENGINE], "").await;
        assert_eq!(watchdog.resolves(VIDEO).await, playback(VIDEO), "{body}");
        watchdog.process.rest_of_line(expected).await;
    }
}

#[tokio::test]
async fn few_steps_that_take_long_run_out_of_time() {
    let home = scripted(&["fn request(r) { let list = []; list.pad(100000, 1); loop { list.reverse() } }", ENGINE], "");
    let ran = home.run(&["resolve", VIDEO, "--set", "plugins.script.limits.time=500ms"]).await;
    assert!(ran.stderr.contains("0.rhai:1: it went past plugins.script.limits.time"), "{ran:?}");
}

#[tokio::test]
async fn state_that_outgrows_its_limit_starts_again() {
    let script = r#"
        let kept = [];
        fn large() { let text = "x"; for doubling in 0..19 { text += text } text }
        fn request(request) { let text = large(); kept.push(|| text); }
        fn outgoing(message) { let text = large(); this[message.id] = || text; }"#;
    let mut watchdog = End::watchdog(&[script, ENGINE], "plugins.script.limits.memory_mib = 1").await;
    for _ in 0..3 {
        watchdog.home.assert_resolves().await;
    }
    watchdog.process.rest_of_line("what its variables hold went past").await;
    watchdog.process.rest_of_line("a link's `this` went past").await;
}

#[tokio::test]
async fn callers_are_served_between_busy_timers() {
    let script = "fn start() { for timer in 0..2000 { every(0, || { for step in 0..2000 {} }) } }";
    End::watchdog(&[script, ENGINE], "").await.home.assert_resolves().await;
}
