use super::watchdog::{FAILED, Watchdog, in_background, installed, pass, settled};
use super::*;
use meshdog_core::context::Activity;
use meshdog_core::{Context, Resolver, Role};
use meshdog_vrchat::testkit::{eventually, log, opening};
use std::fs::{self, File};
use std::io::Write;

const SHUNNED: &str = "prior_load_failure";

#[test]
fn the_wrapper_returns_each_time_vrchat_replaces_it() {
    let game = installed();
    let _running = in_background(&game);
    fs::write(game.tools.program(), original("in place")).unwrap();
    eventually("it is back", || game.is_wrapped_around(&original("in place")));

    fs::write(game.file("download"), original("by rename")).unwrap();
    fs::rename(game.file("download"), game.tools.program()).unwrap();
    eventually("it is back", || game.is_wrapped_around(&original("by rename")));

    eventually("the folder is gone", || fs::remove_dir_all(game.tools.path()).is_ok());
    eventually("it is made anew", || fs::create_dir(game.tools.path()).is_ok());
    fs::write(game.tools.program(), original("in a new folder")).unwrap();
    eventually("it is back", || game.is_wrapped_around(&original("in a new folder")));
}

// Windows does not let a folder be renamed while one in it is watched.
#[cfg(unix)]
#[tokio::test(start_paused = true)]
async fn the_wrapper_returns_to_a_folder_that_is_made_anew_after_a_parent_was_renamed() {
    let game = installed();
    let _watchdog = settled(&game).await;
    pass(10).await;
    fs::rename(game.home.path().join("VRChat"), game.home.path().join("old")).unwrap();
    tools_folder(game.home.path(), &original("second"));
    pass(10).await;
    assert!(game.is_wrapped_around(&original("second")));
}

#[tokio::test(start_paused = true)]
async fn a_pinned_build_stays_the_original_and_comes_back_read_only() {
    let game = Game::new();
    make_read_only(&game.tools.program());
    game.install().unwrap();
    write_old(game.tools.program(), original("second"));
    settled(&game).await.stop().await;
    assert!(game.is_wrapped_around(&original("first")) && game.has_kept(&original("second")));
    game.installs.uninstall(&game.tools).unwrap();
    assert!(game.is_stock(&original("first")));
    assert!(game.tools.program().metadata().unwrap().permissions().readonly());
}

#[tokio::test(start_paused = true)]
async fn the_original_that_the_game_supersedes_is_kept() {
    let game = installed();
    write_old(game.tools.program(), original("second"));
    settled(&game).await.stop().await;
    assert!(game.is_wrapped_around(&original("second")) && game.has_kept(&original("first")));
}

#[tokio::test(start_paused = true)]
async fn engines_are_kept_warm_while_the_game_runs() {
    let game = installed();
    let watchdog = settled(&game).await;
    let guards = watchdog.context().shared::<Activity>().subscribe();
    let is_held = async || {
        pass(5).await;
        *guards.borrow() > 0
    };
    assert!(!is_held().await, "before any game");
    log(game.tools.path(), &["Initialize engine version"]);
    assert!(is_held().await, "once it has started");
    log(game.tools.path(), &["VRCApplication: HandleApplicationQuit at 60.1", "a last line"]);
    assert!(!is_held().await, "once it has quit");

    let new = game.tools.path().with_file_name("output_log_new.txt");
    fs::write(&new, "Initialize engine version\n").unwrap();
    assert!(is_held().await, "once it has started again");
    write_old(&new, "Initialize engine version\n");
    assert!(!is_held().await, "long after a crash");
}

#[tokio::test(start_paused = true)]
async fn in_a_node_the_companion_does_nothing() {
    let game = installed();
    write_old(game.tools.program(), original("second"));
    let context = Context::new(Role::Node, game.home.path().join("state"), game.home.path().join("data"));
    let node = Watchdog::with(&game, context, Default::default(), Resolver::from_fn(|_| std::future::pending()));
    pass(10).await;
    node.stop().await;
    assert!(holds(game.tools.program(), original("second")));
    assert_eq!(names(game.tools.path()), ["yt-dlp-og.exe", "yt-dlp.exe"]);
}

#[tokio::test(start_paused = true)]
async fn a_download_is_left_alone_until_it_is_whole_and_closed() {
    let game = installed();
    let whole = packed_program();
    let is_untouched = |program| holds(game.tools.program(), program) && holds(game.tools.backup(), original("first"));
    write_old(game.tools.program(), &whole[..11 << 20]);
    settled(&game).await.stop().await;
    assert!(is_untouched(&whole[..11 << 20]));

    write_old(game.tools.program(), &whole);
    let open = File::open(game.tools.program()).unwrap();
    let _watchdog = settled(&game).await;
    assert!(is_untouched(&whole));
    drop(open);
    pass(1).await;
    assert!(game.is_wrapped_around(&whole));
}

#[tokio::test(start_paused = true)]
async fn another_tools_stub_is_neither_fought_nor_backed_up() {
    for (case, stub) in [("small", b"a stub".to_vec()), ("large", original("a stub"))] {
        let game = Game::new();
        write_old(game.tools.program(), packed("first"));
        game.install().unwrap();
        write_old(game.tools.program(), &stub);
        settled(&game).await.stop().await;
        assert!(holds(game.tools.program(), stub) && holds(game.tools.backup(), packed("first")), "{case}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_watchdog_that_is_not_told_of_an_uninstall_does_not_undo_it() {
    let game = installed();
    let _watchdog = settled(&game).await;
    game.installs.uninstall(&game.tools).unwrap();
    for _ in 0..10 {
        write_old(game.tools.program(), original("second"));
        pass(1).await;
    }
    assert!(game.is_stock(&original("second")));
}

#[tokio::test(start_paused = true)]
async fn a_source_that_failed_to_play_is_refused_for_a_minute() {
    let game = installed();
    let watchdog = settled(&game).await;
    let served = watchdog.resolve("https://a.example/v").await;
    log(game.tools.path(), &[&opening(&served), FAILED]);
    pass(59).await;
    assert_eq!(watchdog.resolve("https://a.example/v").await, SHUNNED);
    assert_eq!(watchdog.resolve("https://b.example/v").await, "https://b.example/v.mp4");
    pass(2).await;
    assert_eq!(watchdog.resolve("https://a.example/v").await, served);
}

#[tokio::test(start_paused = true)]
async fn a_stall_counts_as_a_failure_and_playing_does_not() {
    let game = installed();
    let watchdog = settled(&game).await;
    let played = watchdog.resolve("https://a.example/v").await;
    let stalled = watchdog.resolve("https://b.example/v").await;
    let playing = "[AVProVideo] Using playback path: MF";
    log(game.tools.path(), &[&opening(&played), playing, &opening(&stalled)]);
    pass(13).await;
    assert_eq!(watchdog.resolve("https://a.example/v").await, played);
    assert_eq!(watchdog.resolve("https://b.example/v").await, SHUNNED);
}

#[tokio::test(start_paused = true)]
async fn old_lines_and_urls_that_were_not_served_count_for_nothing() {
    let game = installed();
    log(game.tools.path(), &[&opening("https://a.example/v.mp4"), FAILED]);
    let watchdog = settled(&game).await;
    let served = watchdog.resolve("https://a.example/v").await;
    log(game.tools.path(), &[&opening("https://a.example/v"), FAILED]);
    pass(20).await;
    assert_eq!(watchdog.resolve("https://a.example/v").await, served);
}

#[tokio::test(start_paused = true)]
async fn a_new_log_is_read_through_huge_broken_and_partly_written_lines() {
    let game = installed();
    log(game.tools.path(), &["the last session"]);
    let watchdog = settled(&game).await;
    let served = watchdog.resolve("https://a.example/v").await;
    let mut new = File::create(game.tools.path().with_file_name("output_log_new.txt")).unwrap();
    let lines = format!("\n{}\n{FAILED}\n", opening(&served));
    new.write_all(&vec![0xff; 1 << 20]).unwrap();
    for piece in lines.as_bytes().chunks(30) {
        new.write_all(piece).unwrap();
        pass(1).await;
    }
    assert_eq!(watchdog.resolve("https://a.example/v").await, SHUNNED);
}

#[tokio::test(start_paused = true)]
async fn before_an_install_nothing_is_touched_or_followed() {
    let game = Game::new();
    let watchdog = settled(&game).await;
    let served = watchdog.resolve("https://a.example/v").await;
    log(game.tools.path(), &[&opening(&served), FAILED]);
    pass(20).await;
    assert_eq!(watchdog.resolve("https://a.example/v").await, served);
    assert!(game.is_stock(&original("first")));
    assert!(!watchdog.context().data_dir.exists());
}

#[cfg(unix)]
mod port {
    use super::*;
    use meshdog_wrapper::{Route, port::Port};
    use std::io::Read;
    use std::net::TcpStream;
    use std::os::unix::fs::PermissionsExt;
    use std::time::Duration;

    const REQUEST: &str = r#"{"action":"resolve","id":"1","url":"https://a.example/v"}"#;

    fn published(game: &Game) -> Port {
        eventually("a port is published", || Port::published_in(game.tools.path()).is_some());
        Port::published_in(game.tools.path()).unwrap()
    }

    fn ask(game: &Game, line: &str) -> String {
        let route = Route { pipe: game.file("no pipe"), folder: game.tools.path().into() };
        route.ask(line.into(), Duration::from_secs(30)).unwrap_or_default()
    }

    #[test]
    fn the_port_is_open_only_between_install_and_uninstall() {
        let game = Game::new();
        let (watchdog, _runtime) = in_background(&game);
        game.install().unwrap();
        watchdog.context().shared::<meshdog_core::context::Refresh>().signal();
        let port = published(&game);
        assert!(ask(&game, REQUEST).contains("v.mp4"));
        let mode = fs::metadata(game.file("meshdog-port.txt")).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);

        game.installs.uninstall(&game.tools).unwrap();
        eventually("it closes", || port.connect().is_err());
        assert!(game.is_stock(&original("first")));
    }

    #[test]
    fn a_stale_port_is_replaced_at_the_start_and_none_is_left_at_the_end() {
        let game = installed();
        let stale = Port::new(0).unwrap();
        fs::write(game.file("meshdog-port.txt"), stale.to_line()).unwrap();
        let (watchdog, runtime) = in_background(&game);
        eventually("it is replaced", || published(&game) != stale);
        runtime.block_on(watchdog.stop());
        assert_eq!(names(game.tools.path()), ["yt-dlp-og.exe", "yt-dlp.exe"]);
    }

    #[test]
    fn strangers_get_no_answer_and_keep_no_wrapper_out() {
        let game = installed();
        let _running = in_background(&game);
        let dial = || TcpStream::connect(("127.0.0.1", published(&game).number)).unwrap();
        let mut stranger = dial();
        let mut heard = Vec::new();
        stranger.write_all(format!("{}{REQUEST}\n", "0".repeat(48)).as_bytes()).unwrap();
        let _reset = stranger.read_to_end(&mut heard);
        assert!(heard.len() <= 48, "it heard more than a nonce and a proof");

        let _idle: Vec<_> = (0..100).map(|_| dial()).collect();
        assert!(ask(&game, REQUEST).contains("v.mp4"));
    }

    #[test]
    fn only_resolves_and_notices_cross_the_port() {
        let game = installed();
        let _running = in_background(&game);
        published(&game);
        for line in [r#"{"action":"meshdog_status"}"#, r#"{"action":"meshdog_tap"}"#, "{"] {
            assert!(ask(&game, line).contains("internal_error"), "{line}");
        }
        assert_eq!(ask(&game, r#"{"action":"og_fallback_notify"}"#), "");
        // The connection may be reset before the refusal is read.
        let too_long = ask(&game, &(" ".repeat(5 << 20) + REQUEST));
        assert!(too_long.is_empty() || too_long.contains("over 4 MiB"), "{too_long}");
    }
}
