//! The wrapper, a watchdog and a node together.

use crate::original::echo;
use crate::*;
use meshdog_vrchat::testkit::{eventually, holds, log, names, opening};
use serde_json::json;

#[test]
fn the_installed_wrapper_finds_a_pipe_that_is_not_the_default() {
    let home = Home::new();
    let site = Site::start();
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
    let home = Home::wrapped();
    let site = Site::start();
    let _watchdog = home.watchdog();
    fs::write(home.tools.join("meshdog-pipe.txt"), "no pipe").unwrap();
    let mut wrapper = home.wrapper();
    wrapper.env("MESHDOG_PIPE__PATH", &home.pipe);
    site.plays_through(wrapper);
}

#[test]
#[cfg(unix)]
fn the_default_pipe_follows_the_state_folder() {
    let home = Home::wrapped();
    let site = Site::start();
    fs::write(home.folder.path().join("config.toml"), CONFIG).unwrap();
    fs::remove_file(home.tools.join("meshdog-pipe.txt")).unwrap();
    let _watchdog = home.watchdog();
    let mut wrapper = home.wrapper();
    wrapper.env("MESHDOG_STATE_DIR", home.folder.path().join("state"));
    site.plays_through(wrapper);
}

#[test]
fn a_running_watchdog_takes_up_an_install_and_lets_go_after_an_uninstall() {
    let home = Home::new();
    let mut watchdog = home.watchdog();
    assert!(succeeds(&mut home.here("install")).contains("has been told"));
    watchdog.says("keeping the wrapper");
    let second = testkit::original("second");
    let wrapper = fs::read(WRAPPER).unwrap();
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
    let home = Home::new();
    let elsewhere = Home::wrapped();
    let site = Site::start();
    let (_node, upstream) = home.node();
    succeeds(&mut home.here("install"));
    home.add_original();
    let (watchdog, _) = Server::start(&mut home.meshdog(&["-v", "--set", &upstream]), "keeping the wrapper");
    let mut other = elsewhere.meshdog(&["--set", &upstream, "--set", "layers.request=[reconnect]"]);
    let _uncached = Server::start(&mut other, "waiting for callers");
    site.plays_through(home.wrapper());
    site.plays_through(elsewhere.wrapper());
    assert_eq!(site.visits(), 1);

    log(&home.tools, &[&opening(&site.video), "[AVProVideo] Error: Loading failed."]);
    watchdog.says("did not play (load_failure)");
    let call = vrchat_call(&site.video);
    assert!(run(home.wrapper().args(call)).1.starts_with(&echo(&call)));
    watchdog.says("the original yt-dlp failed too");
    eventually("the node resolves it anew", || {
        site.plays_through(elsewhere.wrapper());
        site.visits() == 2
    });
}

#[test]
fn a_node_forgets_only_for_a_failure_and_only_so_often_for_one_link() {
    let home = Home::new();
    let site = Site::start();
    let (_node, upstream) = home.node();
    let on_a_new_link = |lines: String| {
        let input = home.folder.path().join("input");
        fs::write(&input, lines).unwrap();
        let mut probe = home.meshdog(&["probe", upstream.split_once('=').unwrap().1]);
        succeeds(probe.stdin(fs::File::open(input).unwrap()));
    };
    let line = |message: serde_json::Value| format!("{message}\n");
    let feedback = |kind, url| line(json!({"action": "playback_feedback", "kind": kind, "url": url}));
    let visits_after = |feedback| {
        on_a_new_link(feedback);
        on_a_new_link(line(json!({"action": "resolve", "id": "1", "url": site.video})));
        site.visits()
    };
    let stalled = feedback("silent_stall", &*site.video);
    assert_eq!(visits_after(String::new()), 1);
    assert_eq!(visits_after(feedback("playing", &site.video)), 1);
    assert_eq!(visits_after(feedback("load_failure", "other").repeat(30) + &stalled), 1);
    assert_eq!(visits_after(stalled), 2);
}

#[test]
fn feedback_names_the_url_the_outcome_and_the_height() {
    let home = Home::new();
    let site = Site::start();
    succeeds(&mut home.here("install"));
    let (watchdog, _) = Server::start(&mut home.meshdog(&["run"]), "keeping the wrapper");
    let (tap, _) = Server::start(&mut home.meshdog(&["tap", "--json", "--reveal"]), "Tapping");
    site.plays_through(home.wrapper());
    log(&home.tools, &[&opening(&site.video), "Switched to 1280x720"]);
    let seen = tap.says("ms_since_open");
    for field in [r#""kind":"playing""#, r#""delivered_height":720"#, r#""url":"http://127"#] {
        assert!(seen.contains(field), "{seen}");
    }
    assert!(["timestamp", "client_id", "correlation_id"].iter().all(|field| seen.contains(field)));
    watchdog.says("played at 720p");
    assert!(succeeds(&mut home.meshdog(&["status", "--json"])).contains(r#""has_played":true"#));
}

#[test]
fn feedback_goes_to_no_node_but_the_one_that_served_the_url() {
    let home = Home::new();
    let [old_site, new_site] = [Site::start(), Site::start()];
    let (first_node, first) = home.node();
    let (_second_node, second) = home.node();
    let urls = [first, second].map(|setting| format!("{:?}", setting.split_once('=').unwrap().1));
    succeeds(&mut home.here("install"));
    let mut meshdog = home.meshdog(&["--set", &format!("upstream.urls=[{}]", urls.join(","))]);
    let _watchdog = Server::start(&mut meshdog, "keeping the wrapper");
    let (tap, _) = Server::start(&mut home.meshdog(&["tap", "--json", "--reveal"]), "Tapping");
    old_site.plays_through(home.wrapper());
    drop(first_node);
    new_site.plays_through(home.wrapper());

    let playing = "[AVProVideo] Using playback path: MF";
    log(&home.tools, &[&opening(&old_site.video), playing, &opening(&new_site.video), playing]);
    let first_feedback = tap.says("ms_since_open");
    assert!(first_feedback.contains(&new_site.video), "{first_feedback}");
}
