//! The wrapper, a watchdog and a node together.

use crate::original::echo;
use crate::*;
use meshdog_vrchat::testkit::{eventually, holds, log, names, opening};

#[test]
fn the_installed_wrapper_finds_a_pipe_that_is_not_the_default() {
    let (home, site) = (Home::new(), Site::start());
    succeeds(&mut home.here("install"));
    // Without the companion there is no port to fall back on.
    let _watchdog = Server::start(&mut home.meshdog(&["--set", "companions=[]"]), "waiting for");
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| site.plays_through(home.wrapper()));
        }
    });
    assert_eq!(site.visits(), 1);
}

#[test]
fn the_environment_names_the_pipe_before_the_note_does() {
    let (home, site) = (Home::wrapped(), Site::start());
    let _watchdog = home.watchdog();
    fs::write(home.tools.join("meshdog-pipe.txt"), "no pipe").unwrap();
    let mut wrapper = home.wrapper();
    wrapper.env("MESHDOG_PIPE__PATH", &home.pipe);
    site.plays_through(wrapper);
}

#[test]
#[cfg(unix)]
fn the_default_pipe_follows_the_state_folder() {
    let (home, site) = (Home::wrapped(), Site::start());
    fs::write(home.folder.path().join("config.toml"), CONFIG).unwrap();
    fs::remove_file(home.tools.join("meshdog-pipe.txt")).unwrap();
    let (_watchdog, mut wrapper) = (home.watchdog(), home.wrapper());
    wrapper.env("MESHDOG_STATE_DIR", home.folder.path().join("state"));
    site.plays_through(wrapper);
}

#[test]
fn a_running_watchdog_takes_up_an_install_and_lets_go_after_an_uninstall() {
    let home = Home::new();
    let mut watchdog = home.watchdog();
    assert!(succeeds(&mut home.here("install")).contains("has been told"));
    watchdog.says("keeping the wrapper");
    let (second, wrapper) = (testkit::original("second"), fs::read(WRAPPER).unwrap());
    eventually("VRChat can write", || fs::write(home.program(), &second).is_ok());
    eventually("the wrapper is back", || holds(home.program(), &wrapper));

    succeeds(&mut home.here("uninstall"));
    watchdog.says("no longer keeping");
    watchdog.process.kill().unwrap();
    assert!(holds(home.program(), second));
    assert_eq!(names(&home.tools), ["yt-dlp.exe"]);
}

#[test]
fn a_url_that_does_not_play_is_left_to_the_original_and_forgotten_by_the_node() {
    let (home, elsewhere, site) = (Home::new(), Home::wrapped(), Site::start());
    let (_node, upstream) = home.node();
    succeeds(&mut home.here("install"));
    home.add_original();
    let (watchdog, _) =
        Server::start(&mut home.meshdog(&["--set", &upstream]), "keeping the wrapper");
    let mut other = elsewhere.meshdog(&["--set", &upstream, "--set", "layers.request=[reconnect]"]);
    let _uncached = Server::start(&mut other, "waiting for callers");
    site.plays_through(home.wrapper());
    site.plays_through(elsewhere.wrapper());
    assert_eq!(site.visits(), 1);

    log(&home.tools, &[&opening(&site.video), "[AVProVideo] Error: Loading failed."]);
    watchdog.says("did not play (load_failure)");
    let call = vrchat_call(&site.video);
    assert!(run(home.wrapper().args(call)).1.starts_with(&echo(&call)));
    watchdog.says("the original yt-dlp failed too: ERROR: Sign in");
    eventually("the node resolves it anew", || {
        site.plays_through(elsewhere.wrapper());
        site.visits() == 2
    });
}
