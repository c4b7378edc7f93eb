//! Seeing the wire: `plugins`, `probe`, `tap` and `status`.

use crate::support::*;
use serde_json::{Value, json};

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[tokio::test]
async fn plugins_lists_each_with_its_options_and_use() {
    let home = Home::new("plugins.compression.level = 4");
    let listed = json_lines(&home.run(&["plugins", "--json"]).await.stdout).remove(0);
    let find = |name: &str| listed.as_array().unwrap().iter().find(|plugin| plugin["name"] == name).unwrap();
    assert_eq!([&find("msgpack")["in_use"], &find("cbor")["in_use"]], [true, false]);
    assert_eq!(
        [&find("compression")["kind"], &find("compression")["options"]],
        [&json!("link_layer"), &json!({"level": 4})]
    );
    assert!(home.run(&["plugins"]).await.stdout.contains("experimental"));
}

#[tokio::test]
async fn probe_shows_the_handshake_and_each_frame_with_no_network() {
    let home = Home::new("node.engines = 'direct'");
    let input = "\u{feff}{\"action\":\"ping\"}\r\n\n".to_owned() + &request("1", "https://video.example/page");
    for is_cached in [false, true] {
        let lines = json_lines(&finish(&mut home.command(&["probe", "--json"]), &input).await.stdout);
        assert_eq!(
            [&lines[0]["link"]["format"], &lines[0]["link"]["welcome_cached"]],
            [&json!("msgpack"), &json!(is_cached)]
        );
        let received: Vec<_> = lines.iter().filter(|line| line["event"] == "received").collect();
        assert_eq!([&received[1]["kind"], &received[1]["message"]["action"]], ["text", "pong"]);
        assert_eq!([&received[2]["kind"], &received[2]["message"]["reason"]], ["binary", "extractor_unsupported"]);
        assert!(is_cached || received[0]["wire_bytes"].as_u64() < received[0]["plain_bytes"].as_u64());
    }
    let ran = finish(&mut home.command(&["probe"]), "oops\n{\"action\":\"ping\"}").await;
    assert!(!ran.succeeded && ran.stderr.contains("line 1 was not sent") && ran.stdout.contains("pong"), "{ran:?}");
}

#[tokio::test]
async fn tap_hides_paths_and_secrets_unless_asked() {
    let (node, _) = instant_node().await;
    let home = Home::dialling(&node.endpoints[0], "");
    let _watchdog = home.watchdog().await;
    for (args, is_revealed) in [(&["tap"][..], false), (&["tap", "--json"], false), (&["tap", "--reveal"], true)] {
        let mut tap = Process::start(&mut home.command(args));
        tap.rest_of_line("Tapping").await;
        let line = json!({"action": "resolve", "id": "a", "url": "https://video.example/my sesame", "x": {"api_key": "sesame"}, "json": "sesame", "new": args});
        answer(call(&home.pipe(), &format!("{line}\n")).await).await;
        tap.rest_of_line("cdn.example").await;
        assert_eq!(tap.console().contains("sesame"), is_revealed, "{}", tap.console());
    }
}

#[tokio::test]
async fn status_counts_resolves_and_says_when_nothing_runs() {
    let (node, _) = instant_node().await;
    let home = Home::dialling(&node.endpoints[0], "");
    assert!(home.run(&["status"]).await.stderr.contains("no watchdog is running"));
    let _watchdog = home.watchdog().await;
    for url in ["https://video.example/a", "https://video.example/a", "ftp://video.example/"] {
        home.ask(url).await;
    }
    let shown = home.run(&["status"]).await.stdout;
    for expected in ["meshdog", "msgpack", "3: 2 resolved, 1 refused", "1 (33%)", "ms median", "by compression"] {
        assert!(shown.contains(expected), "{expected} is not in\n{shown}");
    }
}
