//! What a script's hooks can do, and how config switches them on.

use crate::rig::*;
use crate::support::*;
use serde_json::json;

const VIDEO: &str = "https://video.example/a";

#[tokio::test]
async fn a_layer_changes_or_answers_a_request_and_changes_its_answer_in_both_roles() {
    let layer = r#"
        const MARK = "-seen";
        fn marked(url) { url + MARK }
        fn request(request) {
            if host_of(request.url) == "own.example" { return wait(1, || refuse("blocked", role())); }
            request.url = marked(request.url);
            request
        }
        fn answer(request, answer) { answer.url += "-by-" + role(); answer }"#;
    let node = End::node(&[layer, ENGINE], "").await;
    let scripted = node.client(&[layer], "").await;
    let plain = node.client(&[], "").await;
    assert_eq!(scripted.resolves(VIDEO).await, "https://cdn.example/a-seen-seen-by-node-by-watchdog");
    assert_eq!(scripted.home.ask("https://own.example/").await["public_message"], "watchdog");
    assert_eq!(plain.home.ask("https://own.example/").await["public_message"], "node");
}

#[tokio::test]
async fn a_message_that_a_hook_returns_keeps_every_value() {
    let script = "fn pipe_echo(request) { request }";
    let fields = json!({
        "action": "echo_result", "id": "1", "plain": "é", "escaped": "a\"\\\n", "empty": "", "largest": i64::MAX,
        "negative": -1, "fraction": 0.1, "no": false, "nested": {"list": [1, null, {"a": "b"}]},
    });
    let mut request = fields.clone();
    request["action"] = "echo".into();
    let answer = End::watchdog(&[script], "").await.send(request).await;
    assert_eq!(answer, fields);
}

#[tokio::test]
async fn timers_run_from_the_start_and_for_each_link() {
    let script = r#"
        const HELLO = #{ region: "eu" };
        let rings = 0;
        fn start() {
            every(5, || { rings += 1; if rings == 3 { print("third ring") } });
            resolve("https://video.example/warm", |answer| print(`warmed: ${answer.action}`))
        }
        fn connected(hello, welcome) {
            this.region = hello.region;
            if role() == "node" { after(5, || send(#{ action: "note", text: this.region })) }
        }
        fn incoming(message) { if message.action == "note" { print(`a note from ${message.text}`); consume() } }"#;
    let mut watchdog = End::watchdog(&[script, ENGINE], "").await;
    for line in ["third ring", "warmed: resolved", "a note from eu"] {
        watchdog.process.rest_of_line(line).await;
    }
}

#[tokio::test]
async fn naming_a_script_switches_it_on_in_a_config_that_lists_everything() {
    let home = Home::new(include_str!("../../config.toml").replace("\nfile = []", "\nfile = 'all.rhai'"));
    home.write(
        "all.rhai",
        format!("\u{feff}{ENGINE}\r\nconst FEATURE = \"all\"; fn request(r) {{}} fn serve_x(r) {{}}"),
    );
    let mut check = home.command(&["check", "--config", &home.path("config.toml").to_string_lossy()]);
    let shown = finish(check.current_dir("/"), "").await;
    let rows: [&[_]; 4] = [
        &["requests", "deadline > script > playback"],
        &["node", "deadline > script > coalesce", "script, then direct"],
        &["extensions", "all, resolve_cancel"],
        &["actions", "resolve, x"],
    ];
    assert!(rows.iter().all(|row| has_line(&shown.stdout, row)), "{shown:?}");

    let placed = home.run(&["check", "--set", "layers.request=[cache, script]"]).await;
    assert!(placed.stdout.contains("rules > cache > script > session"), "{placed:?}");
}

#[tokio::test]
async fn check_names_the_file_and_the_mistake() {
    let cases = [
        ("syntax", "\nfn engine(request) { let = }", "0.rhai:2: "),
        ("top level", "\n\nthrow \"no\";", "0.rhai:3: no"),
        ("a timer at the top level", "after(1, || 1);", "0.rhai:1: after: it cannot be used at the top level"),
        ("parameters", "fn answer(answer) {}", "`answer` must be `fn answer(request, answer)`"),
        ("constant", "const FEATURE = 3;", "FEATURE must be a string"),
        ("layout", "const LAYOUTS = #{ ping: [\"x\"] };", "LAYOUTS: `ping` always travels as JSON"),
        ("a name that is taken", "const FEATURE = \"extra_fields\";", "already a plugin `extra_fields`"),
        ("an action of the protocol", "fn serve_resolve(request) {}", "`resolve` is meshdog's own"),
        ("files", "import \"other\";", "0.rhai:1: "),
    ];
    for (name, script, expected) in cases {
        let ran = scripted(&[script], "").run(&["check"]).await;
        assert!(!ran.succeeded && ran.stderr.contains(expected), "{name}: {ran:?}");
    }
}

#[tokio::test]
async fn an_action_makes_no_more_requests_than_it_was_counted_as() {
    let script = "fn serve_greedy(request) { resolve(request.urls, |all| #{ count: all.len() }) }";
    let mut watchdog = End::watchdog(&[script, ENGINE], "").await;
    assert_eq!(watchdog.send(json!({"action": "greedy", "urls": [VIDEO]})).await["count"], 1);
    assert_eq!(watchdog.send(json!({"action": "greedy", "urls": [VIDEO, VIDEO]})).await["reason"], "internal_error");
    watchdog.process.rest_of_line("0.rhai:1: resolve: it makes more requests than").await;
}
