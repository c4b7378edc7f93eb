//! `meshdog run -- COMMAND`. The stand-in for the original plays the game.

use crate::original::{EXIT_CODE, echo};
use crate::*;

fn launching(home: &Home, options: &[&str], game: &[&str]) -> Command {
    let mut command = home.meshdog(&["run"]);
    command.args(options).arg("--").arg(home.original()).args(game);
    command
}

fn is_running(home: &Home) -> bool {
    run(&mut home.meshdog(&["status"])).0
}

#[test]
fn the_game_has_its_arguments_its_output_and_its_exit_code_whatever_becomes_of_meshdog() {
    let home = Home::wrapped();
    let arguments = ["--config", "two words", "--"];
    for (options, said) in [
        (&[][..], "waiting for callers"),
        (&["--set", "log.console=loud"], "unknown value `loud`"),
        (&["--mistyped"], "unexpected argument"),
    ] {
        let Output { status, stdout, stderr } = launching(&home, options, &arguments).output().unwrap();
        assert_eq!(status.code(), Some(EXIT_CODE.into()), "{said}");
        assert_eq!(text(stdout), echo(&arguments));
        assert!(text(stderr).contains(said), "{said}");
        assert!(!is_running(&home));
    }
    fails_saying(&mut home.meshdog(&["run", "--", "no-such-game"]), "cannot run no-such-game");
}

#[test]
fn the_watchdog_is_there_from_the_games_first_moment() {
    let home = Home::wrapped_elsewhere();
    let site = Site::start();
    let mut launcher = home.meshdog(&["run", "--"]);
    launcher.arg(home.program());
    site.plays_through(launcher);
}

#[test]
fn it_takes_over_from_a_watchdog_that_was_running_and_does_not_outlive_a_killed_launcher() {
    let home = Home::wrapped();
    let first = home.watchdog();
    let (mut launcher, _) = Server::start(&mut launching(&home, &[], &["hang"]), "already running");
    drop(first);
    launcher.says("waiting for callers");
    launcher.process.kill().unwrap();
    launcher.says("stopping");
}

#[test]
#[cfg(windows)]
fn it_lasts_until_what_a_launcher_started_has_ended() {
    let (launcher, _) = Server::start(&mut launching(&Home::wrapped(), &[], &["launcher"]), "the game has ended");
    launcher.says("stopping");
}

#[test]
#[cfg(unix)]
fn a_request_to_stop_goes_to_the_game() {
    let home = Home::wrapped();
    let (mut launcher, _) = Server::start(&mut launching(&home, &[], &["hang"]), "started");
    let pid = rustix::process::Pid::from_child(&launcher.process);
    rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    assert_eq!(launcher.process.wait().unwrap().code(), Some(128 + 15));
    assert!(!is_running(&home));
}

#[test]
#[cfg(unix)]
fn a_launch_option_installs_in_its_own_game_once_that_has_fetched_its_ytdlp() {
    use meshdog_vrchat::testkit::{holds, names, write_old};
    let home = Home::new();
    let site = Site::start();
    let steamapps = home.folder.path().join(".local/share/Steam/steamapps");
    let resonite = steamapps.join("common/Resonite/RuntimeData");
    fs::create_dir_all(&resonite).unwrap();
    write_old(resonite.join("yt-dlp.exe"), testkit::original("Resonite's"));
    let start = || {
        let mut command = home.meshdog(&["run", "--", "sh", "-c", r#"echo "playing with $LD_PRELOAD"; read _"#]);
        command.env("SteamAppId", "438100").env("LD_PRELOAD", "libm.so.6").stdin(Stdio::piped());
        Server::start(&mut command, "playing with libm.so.6").0
    };

    let first_start = start();
    let local_low = steamapps.join("compatdata/438100/pfx/drive_c/users/steamuser/AppData/LocalLow");
    let tools = tools_folder(&local_low, &testkit::original("first"));
    first_start.says("keeping the wrapper");
    site.plays_through(home.command(tools.join("yt-dlp.exe")));
    assert!(holds(tools.join("yt-dlp-og.exe"), testkit::original("first")));
    assert_eq!(names(&resonite), ["yt-dlp.exe"]);
}
