//! Saving a script.

use crate::rig::*;
use crate::support::*;
use serde_json::json;

fn version(number: u32) -> String {
    format!(
        r#"fn engine(request) {{ print("job"); wait(request.pause ?? 1, || resolved("https://cdn.example/{number}")) }}
           fn incoming(message) {{}}
           fn start() {{ print("started {number}") }}
           fn serve_v{number}(request) {{}}"#
    )
}

async fn until_answers_with(watchdog: &End, expected: &str) {
    until(async || {
        let url = watchdog.resolves(&format!("https://video.example/{}", fastrand::u64(..))).await;
        assert!(url.is_string(), "every caller is answered meanwhile");
        (url == expected).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_save_applies_without_the_loss_of_an_answer_and_a_broken_one_does_not() {
    let mut watchdog = End::watchdog(&[&version(1)], "").await;
    let waiting = watchdog.open(resolve("1", "https://video.example/slow", json!({"pause": 3000}))).await;
    watchdog.process.rest_of_line("0.rhai: job").await;
    watchdog.home.write("0.rhai", version(2));
    until_answers_with(&watchdog, "https://cdn.example/2").await;
    assert_eq!(waiting.rest().await[0]["action"], "resolved");
    assert_eq!(watchdog.send(json!({"action": "v2"})).await["action"], "v2_result");
    watchdog.process.rest_of_line("started 2").await;

    watchdog.home.write("0.rhai", "\nfn engine(");
    assert!(watchdog.process.rest_of_line("0.rhai:2: ").await.contains("stays in use"));
    assert_eq!(watchdog.home.run(&["resolve", "https://video.example/b"]).await.stdout, "https://cdn.example/2\n");
}

#[tokio::test]
async fn a_node_takes_up_a_saved_script_while_a_client_asks() {
    let mut node = End::node(&[&version(1)], "").await;
    let client = node.client(&[], "").await;
    let waiting = client.open(resolve("1", "https://video.example/slow", json!({"pause": 3000}))).await;
    node.process.rest_of_line("0.rhai: job").await;
    node.home.write("0.rhai", version(2));
    until_answers_with(&client, "https://cdn.example/2").await;
    assert_eq!(waiting.rest().await[0]["action"], "resolved");
}

#[tokio::test]
async fn the_timers_of_a_replaced_script_end() {
    let old = r#"fn request(request) { every(10, || print("old ring")) }"#;
    let mut watchdog = End::watchdog(&[old, ENGINE], "").await;
    watchdog.home.assert_resolves().await;
    watchdog.process.rest_of_line("old ring").await;
    let new = r#"fn start() { after(200, || print("first new ring")); after(700, || print("last new ring")) }"#;
    watchdog.home.write("0.rhai", new);
    watchdog.process.rest_of_line("last new ring").await;
    assert!(!watchdog.process.console().split_once("first new ring").unwrap().1.contains("old ring"));
}
