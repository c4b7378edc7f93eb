//! Who is told of a request's progress.

use crate::rig::*;
use serde_json::{Value, json};

const URL: &str = "https://video.example/a";
const AGREES: &str = "const FEATURE = \"progress\";";
/// It reports until the action `finish` is asked for, and its answer says how many jobs it has had.
const ENDLESS: &str = r#"
let jobs = 0;
let is_finished = false;
fn engine(request) { jobs += 1; work!() }
fn work() {
    if is_finished { return resolved(`https://cdn.example/${jobs}`); }
    progress(#{ message: "working" });
    wait(10, || work!())
}
fn serve_finish(request) { is_finished = true; }
"#;

fn asking(id: &str) -> Value {
    resolve(id, URL, json!({"meshdog_progress": true}))
}

async fn assert_told(caller: &mut Caller, id: &str) {
    assert_eq!(caller.line().await.unwrap(), json!({"action": "progress", "id": id, "message": "working"}));
}

#[tokio::test]
async fn each_caller_of_a_shared_trip_is_told_if_it_asked_and_its_link_agreed() {
    let node = End::node(&[AGREES, ENDLESS], "").await;
    let (first, second, stranger) = tokio::join!(
        node.client(&[AGREES, ENDLESS], ""),
        node.client(&[], "protocol.features = 'progress'"),
        node.client(&[], ""),
    );
    let silent = first.open(plain("silent", URL)).await;
    let strangers = stranger.open(asking("stranger")).await;
    let mut told = Vec::new();
    for (id, watchdog) in [("a", &first), ("b", &first), ("c", &second)] {
        let mut caller = watchdog.open(asking(id)).await;
        assert_told(&mut caller, id).await;
        told.push(caller);
    }
    first.send(json!({"action": "finish"})).await;

    for caller in told {
        assert_eq!(caller.rest().await.last().unwrap()["url"], "https://cdn.example/1");
    }
    for caller in [silent, strangers] {
        let lines = caller.rest().await;
        assert!(lines.len() == 1 && lines[0]["url"] == "https://cdn.example/1", "{lines:?}");
    }
    assert!(!stranger.home.log().contains("progress"), "the node sent it none");
}

#[tokio::test]
async fn a_caller_that_does_not_read_its_reports_delays_no_other() {
    let flood = r#"
        fn request(request) { if request.id == "deaf" { flood(300) } else { wait(1, || request) } }
        fn flood(left) {
            let text = "x";
            text.pad(8000, 'x');
            progress(#{ message: text });
            if left > 0 { wait(1, || flood(left - 1)) } else { print("all reported") }
        }"#;
    let mut watchdog = End::watchdog(&[flood, ENGINE], "").await;
    let deaf = watchdog.open(asking("deaf")).await;
    watchdog.process.rest_of_line("all reported").await;
    watchdog.home.assert_resolves().await;
    assert_eq!(deaf.rest().await.last().unwrap()["action"], "resolved");
}

#[tokio::test]
async fn reports_go_on_after_the_caller_that_began_the_trip_has_left() {
    let watchdog = End::watchdog(&[AGREES, ENDLESS], "").await;
    let mut first = watchdog.open(asking("first")).await;
    assert_told(&mut first, "first").await;
    let mut second = watchdog.open(asking("second")).await;
    assert_told(&mut second, "second").await;
    drop(first);
    for _ in 0..30 {
        assert_told(&mut second, "second").await;
    }
    watchdog.send(json!({"action": "finish"})).await;
    assert_eq!(second.rest().await.last().unwrap()["url"], "https://cdn.example/1");
}
