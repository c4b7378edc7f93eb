//! A host, and the members who have tokens for their node.

use crate::support::*;
use meshdog_engine_common::testkit::{MP4, Reply, Site};

const ANY_ADDRESS: &str = "policy.allow_private_addresses = true";

fn host(more: &str) -> Home {
    let port = free_port();
    Home::new(format!(
        "{ANY_ADDRESS}
         [node]
         listen = 'ws://127.0.0.1:{port}/mesh'
         engines = 'direct'
         tokens = {{ file = 'tokens.txt' }}
         admin = '127.0.0.1:0'
         {more}"
    ))
}

/// The home of someone who has pasted what `meshdog token` printed.
async fn member(host: &Home, name: &str) -> Home {
    let ran = host.run(&["token", name]).await;
    assert!(ran.succeeded, "{ran:?}");
    Home::new(format!("{ANY_ADDRESS}\nnode.engines = 'direct'\n{}", ran.stdout))
}

async fn site() -> Site {
    Site::new(|_, _| Reply::ok("video/mp4", MP4)).await
}

#[tokio::test]
async fn lines_limits_metrics_and_status_name_the_member() {
    let site = site().await;
    let host = host("limits.resolves_per_minute_per_client = 1");
    let first = member(&host, "Zoë K").await;
    let (mut node, _) = host.node().await;
    let second = member(&host, "second").await;
    node.rest_of_line("the config has been applied").await;
    let _watchdogs = [first.watchdog().await, second.watchdog().await];

    assert_eq!(first.ask(&site.url("/1.mp4")).await["action"], "resolved");
    assert_eq!(first.ask(&site.url("/2.mp4")).await["reason"], "rate_limited");
    assert_eq!(second.ask(&site.url("/3.mp4")).await["action"], "resolved", "the same address, and another member");
    assert!(node.rest_of_line("  Zoë K  127.0.0.1").await.contains("mp4 from the site"));
    node.rest_of_line("turned Zoë K away, at node.limits.resolves_per_minute_per_client").await;

    let metrics = http_get(&node.rest_of_line("/metrics on ").await, "/metrics").await;
    for line in [
        r#"meshdog_member_links{member="second"} 1"#,
        r#"meshdog_member_requests_total{member="Zoë K",outcome="resolved"} 1"#,
        r#"meshdog_member_requests_total{member="Zoë K",outcome="turned_away"} 1"#,
    ] {
        assert!(metrics.lines().any(|it| it == line), "{line} is not in\n{metrics}");
    }
    let status = host.run(&["status"]).await.stdout;
    assert!(status.contains("Zoë K: 1 link, 1 resolved, 0 refused, 1 turned away"), "{status}");
    assert_eq!(host.json(&["status", "--json"]).await["videos"][0]["member"], "second");
}

#[tokio::test]
async fn withdrawing_the_last_token_leaves_the_node_closed_to_all() {
    for emptied in ["", "# nobody\r\n"] {
        let host = host("");
        let home = member(&host, "only").await;
        let (mut node, url) = host.node().await;
        let _watchdog = home.watchdog().await;
        until(async || (host.json(&["status", "--json"]).await["links_open"] == 1).then_some(())).await;

        host.write("tokens.txt", emptied);
        node.rest_of_line("refused 127.0.0.1: the token is not known here").await;
        Home::new("").run(&["probe", &url]).await;
        node.rest_of_line("refused 127.0.0.1: it needs a token").await;
        assert!(host.run(&["doctor"]).await.stdout.contains("nobody has a token"));
    }
}

#[tokio::test]
async fn a_renamed_member_goes_on_and_a_withdrawn_token_is_logged_with_its_address_alone() {
    let host = host("");
    let home = member(&host, "old").await;
    let (mut node, _) = host.node().await;
    let _watchdog = home.watchdog().await;
    let line = std::fs::read_to_string(host.path("tokens.txt")).unwrap();
    let members = async || host.json(&["status", "--json"]).await["members"].take();

    host.write("tokens.txt", line.replace("old", "new"));
    until(async || Some(members().await).filter(|it| it["new"]["links"] == 1 && it["old"].is_null())).await;
    host.write("tokens.txt", "other = sesame");
    node.rest_of_line("refused 127.0.0.1: the token is not known here").await;
    node.stop().await;
    assert!(!(node.console() + &host.log()).contains(line.split(' ').next_back().unwrap().trim()));
}

#[tokio::test]
async fn tap_and_doctor_work_on_a_running_node_and_no_link_reaches_its_commands() {
    let site = site().await;
    let host = host("");
    let home = member(&host, "first").await;
    assert!(host.run(&["status"]).await.stderr.contains("no node is running"));
    let (mut node, url) = host.node().await;
    let report = host.run(&["doctor"]).await;
    for expected in ["a node answers on", "1 member has a token", &format!("{url} answers"), "It serves no media"] {
        assert!(report.succeeded && report.stdout.contains(expected), "{expected}: {report:?}");
    }
    let not_a_node = format!("node.public_url={}", site.url("/mesh").replace("http", "ws"));
    assert!(host.run(&["doctor", "--set", &not_a_node]).await.stdout.contains("Mend node.public_url"));

    let _watchdog = home.watchdog().await;
    let mut tap = Process::start(&mut host.command(&["tap"]));
    tap.rest_of_line("Tapping the node").await;
    home.ask(&site.url("/sesame.mp4")).await;
    assert!(tap.rest_of_line(" < binary").await.contains(r#""resolved""#));
    assert!(tap.rest_of_line(" > text").await.contains(r#""resolve""#) && !tap.console().contains("sesame"));

    let commands = r#"{"action":"meshdog_status","id":"1"}
                      {"action":"meshdog_cache","id":"2","clears":true,"names":[]}"#;
    let probed = finish(&mut home.command(&["probe", &url]), commands).await;
    assert!(probed.succeeded && !probed.stdout.contains("uptime"), "{probed:?}");
    assert_ne!(host.json(&["cache", "--json"]).await[0]["entries"], 0);
    node.stop().await;
    tap.rest_of_line("The node has stopped").await;
}

#[tokio::test]
async fn with_both_running_a_command_is_the_watchdogs_unless_it_names_the_node() {
    let home = Home::new("node = { listen = 'ws://127.0.0.1:0/mesh', engines = 'direct' }");
    let _running = (home.node().await, home.watchdog().await);
    let unnamed = home.run(&["status"]).await;
    assert!(unnamed.stdout.contains("embedded:") && unnamed.stderr.contains("add --node"), "{unnamed:?}");
    assert!(home.run(&["status", "--node"]).await.stdout.contains("listening"));
}

#[tokio::test]
async fn a_token_is_added_to_a_file_however_that_was_saved() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    for saved in
        [b"old = sesame".into(), "\u{feff}# ours\r\nOld = sesame\r\n".into(), utf16("\u{feff}old = sesame\r\n")]
    {
        let host = host("");
        host.write("tokens.txt", &saved);
        member(&host, "new").await;
        assert!(host.run(&["token", "old"]).await.stderr.contains("old has one there already"));
        assert!(std::fs::read(host.path("tokens.txt")).unwrap().starts_with(&saved));
        assert!(host.run(&["doctor"]).await.stdout.contains("2 members have tokens\n"));
    }
}

#[tokio::test]
async fn no_token_is_made_for_lines_that_could_not_work() {
    for (name, setting, expected) in [
        ("a = b", "node.name=n", "a member's name has"),
        ("first", "node.listen=wss://0.0.0.0:8443/mesh", "set node.public_url"),
        ("first", "node.public_url=ws://node.example/mesh", "not encrypted"),
    ] {
        let host = host("");
        let ran = host.run(&["token", name, "--set", setting]).await;
        assert!(ran.stderr.contains(expected) && !host.path("tokens.txt").exists(), "{ran:?}");
    }
}
