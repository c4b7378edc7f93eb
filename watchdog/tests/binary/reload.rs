//! Changes to the config of a running process, and what `check` and `resolve` make of one.

use crate::support::*;
use rustix::process::Signal;

const PAGE: &str = "https://video.example/a";
const BLOCK: &str = "[[rules]]\nhost = 'video.example'\nblock = true";

async fn until_reason(home: &Home, reason: Option<&str>) {
    until(async || (home.ask(PAGE).await["reason"].as_str() == reason).then_some(())).await;
}

#[tokio::test]
async fn a_saved_config_applies_and_a_broken_one_does_not() {
    let (node, _) = instant_node().await;
    let base = format!("upstream.urls = '{}'\n", node.endpoints[0]);
    let home = Home::new(&base);
    let mut watchdog = home.watchdog().await;

    home.write("config.toml", format!("{base}{BLOCK}"));
    until_reason(&home, Some("blocked")).await;

    home.write("config.toml", format!("{base}[[rules]]\nblok = true"));
    assert!(watchdog.rest_of_line("error: ").await.contains("rules.0.blok: unknown key"));
    assert_eq!(home.ask(PAGE).await["reason"], "blocked");

    // As many editors save.
    home.write("config.toml.new", format!("{base}state_dir = 'elsewhere'"));
    std::fs::rename(home.path("config.toml.new"), home.path("config.toml")).unwrap();
    assert_eq!(watchdog.rest_of_line("a change to ").await, "state_dir needs a restart");
    until_reason(&home, None).await;
    assert_eq!(node.context.monitor.status().links_opened, 1);
}

#[tokio::test]
async fn sighup_reads_a_config_that_did_not_exist_at_the_start() {
    let home = Home::new("");
    std::fs::remove_file(home.path("config.toml")).unwrap();
    let mut watchdog = Process::connected(&mut home.command(&["--set", "node.engines=direct"])).await;
    home.write(".config/meshdog/config.toml", BLOCK);
    watchdog.signal(Signal::HUP);
    until_reason(&home, Some("blocked")).await;
    assert!(watchdog.stop().await.success());
}

#[tokio::test]
async fn a_saved_file_of_tokens_applies_to_both_ends() {
    let host = Home::new("node = { listen = 'ws://127.0.0.1:0/mesh', engines = 'direct', tokens.file = 'keys/all' }");
    host.write("keys/all", "first # a member\n");
    let (_node, url) = host.node().await;
    let member = Home::dialling(&url, &format!("upstream.tokens.'{url}'.file = 'token'"));
    member.write("token", "first # from the host\r\n");
    let mut watchdog = member.watchdog().await;

    host.write("keys/all", "sec#ond\n");
    watchdog.rest_of_line("the token is not known here").await;
    member.write("token", "sec#ond");
    until_reason(&member, Some("extractor_unsupported")).await;
}

#[tokio::test]
async fn resolve_heeds_set_though_a_watchdog_runs() {
    let (node, _) = instant_node().await;
    let home = Home::dialling(&node.endpoints[0], BLOCK);
    let _watchdog = home.watchdog().await;
    assert!(home.run(&["resolve", PAGE]).await.stderr.contains("blocked: Rule 1"));
    let ran = home.run(&["resolve", PAGE, "--set", "rules=[]"]).await;
    assert_eq!(ran.stdout.trim(), playback(PAGE), "{ran:?}");
}

#[tokio::test]
async fn check_says_what_would_become_of_a_url() {
    let home = Home::new(format!(
        r"upstream.urls = ['wss://node.example/mesh', 'embedded:']
        {BLOCK}
        [[rules]]
        url = '^https://short\.example/(\w+)'
        rewrite = 'https://long.example/$1'
        upstream = 'embedded:'"
    ));
    for (url, lines) in [
        (PAGE, &[r#"1: host = ["video.example"], block = true"#, "nowhere: it is blocked"][..]),
        ("https://short.example/b", &["  2: url = ", "becomes   https://long.example/b", "upstream  embedded:"]),
        (
            "https://other.example/",
            &["none applies", "wss://node.example/mesh, then embedded:", "fallback  embedded: after"],
        ),
    ] {
        let ran = home.run(&["check", url]).await;
        assert!(lines.iter().all(|line| ran.stdout.contains(line)), "{ran:?}");
    }
}
