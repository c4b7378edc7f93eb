//! The latest videos, and the live screen.

use crate::support::*;

const VIDEO: &str = "https://video.example/watch?title";

#[tokio::test]
async fn a_title_reaches_status_and_no_file() {
    let node = node_with("", Instant::default()).await;
    let [first, second] = [(); 2].map(|()| Home::dialling(&node.endpoints[0], "log.file = 'trace'"));
    for home in [first, second] {
        let mut watchdog = home.watchdog().await;
        let mut tap = Process::start(&mut home.command(&["tap"]));
        tap.rest_of_line("Tapping").await;
        for _ in 0..2 {
            assert_eq!(home.ask(VIDEO).await["title"], TITLE, "also from the watchdog's cache, and the node's");
        }
        let videos = home.json(&["status", "--json"]).await["videos"].take();
        assert_eq!([&videos[0]["title"], &videos[1]["title"]], [TITLE; 2]);
        assert_eq!([&videos[0]["is_cached"], &videos[1]["is_cached"]], [true, false]);

        tap.rest_of_line("cdn.example").await;
        watchdog.stop().await;
        let cached = std::fs::read_to_string(home.state("meshdog_resolves.json")).unwrap();
        assert!(cached.contains("cdn.example"));
        for text in [cached, home.log(), watchdog.console(), tap.console()] {
            assert!(!text.contains("Night Train"), "{text}");
        }
    }
}

#[tokio::test]
async fn without_a_terminal_watching_gives_lines_of_json_or_says_how_to_get_them() {
    let (node, _) = instant_node().await;
    let home = Home::dialling(&node.endpoints[0], "");
    let _watchdog = home.watchdog().await;
    assert!(home.run(&["status", "--watch"]).await.stderr.contains("add --json"));
    let mut lines = Process::start(&mut home.command(&["status", "--watch", "--json"]));
    lines.rest_of_line(r#""videos":[]"#).await;
    home.ask(VIDEO).await;
    lines.rest_of_line("Night Train").await;
}

#[tokio::test]
#[ignore = "needs tmux"]
async fn the_screen_follows_a_watchdog_that_comes_and_goes_at_any_size() {
    let (node, _) = instant_node().await;
    let home = Home::dialling(&node.endpoints[0], "");
    let terminal = Terminal::open(home.command(&["status", "--watch"]).as_std(), 130, 24).await;
    terminal.shows("no watchdog is running").await;
    let mut watchdog = home.watchdog().await;
    home.ask(VIDEO).await;
    terminal.shows(r"Night Train 夜行\u{1b}[2J").await;
    for expected in ["v3 in msgpack", "video.example", "stream from the site", "served", "Latency, peak", "Resolves"] {
        terminal.shows(expected).await;
    }
    for (columns, rows) in [(1, 1), (9, 3), (40, 17)] {
        terminal.resize(columns, rows).await;
    }
    home.ask("ftp://video.example/").await;
    terminal.shows("1 refused").await;
    let narrow = terminal.shows("Latency").await;
    assert!(narrow.contains("Night Train") && narrow.contains("Outcome") && !narrow.contains("Answer "), "{narrow}");

    watchdog.stop().await;
    terminal.shows("Waiting for it").await;
    terminal.press("q").await;
    terminal.closes().await;
}
