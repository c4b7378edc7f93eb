//! The Windows programs under Wine, talking to native ones.

use crate::mock::{Mock, RESOLVED, SOURCE};
use crate::*;
use meshdog_vrchat::testkit::{eventually, holds, log, names, write_old};

/// From `cargo build --target x86_64-pc-windows-gnu`, with this test's profile.
fn windows_build(name: &str) -> PathBuf {
    let profile = Path::new(MESHDOG).parent().unwrap();
    let path = profile.with_file_name("x86_64-pc-windows-gnu").join(profile.file_name().unwrap()).join(name);
    assert!(path.exists(), "{} has not been built", path.display());
    path
}

fn wine(home: &Home, program: &Path) -> Command {
    let mut command = home.command("wine");
    command.env("HOME", env::home_dir().unwrap()).arg(program);
    command
}

/// `meshdog.exe`, on a pipe of its own.
fn windows_meshdog(home: &Home, arguments: &[&str]) -> Command {
    let name = home.folder.path().file_name().unwrap().display();
    let mut command = wine(home, &windows_build("meshdog.exe"));
    command.args(["--set", &format!(r"pipe.path=\\.\pipe\{name}")]).args(arguments);
    command
}

#[test]
#[ignore = "needs Wine and the Windows build"]
fn wrapper_exe_reaches_a_native_node_through_the_named_pipe_and_meshdog_exe() {
    let home = Home::new();
    let site = Site::start();
    let (_node, upstream) = home.node();
    succeeds(&mut windows_meshdog(&home, &["install", "--tools-dir", "VRChat/VRChat/Tools"]));
    let _watchdog = Server::start(&mut windows_meshdog(&home, &["--set", &upstream]), "waiting for callers");
    site.plays_through(wine(&home, &home.program()));
    assert_eq!(site.visits(), 1);
}

#[test]
#[ignore = "needs Wine and the Windows build"]
fn wrapper_exe_reaches_a_native_watchdog_over_tcp_and_does_without_it() {
    let home = Home::new();
    let site = Site::start();
    // Any Windows program that knows `--version` will do for the original.
    let original = testkit::original(fs::read(windows_build("meshdog.exe")).unwrap());
    write_old(home.program(), &original);
    fails_saying(home.here("install").args(["--wrapper", WRAPPER]), "needs the Windows build");
    succeeds(home.here("install").arg("--wrapper").arg(windows_build("meshdog-ytdlp.exe")));
    let watchdog = home.watchdog();
    eventually("the port is published", || home.tools.join("meshdog-port.txt").exists());
    site.plays_through(wine(&home, &home.program()));
    assert!(succeeds(wine(&home, &home.program()).arg("--version")).contains("meshdog "));

    drop(watchdog);
    fails_saying(wine(&home, &home.program()).args(["-g", &site.video]), "unexpected argument '-g'");
    succeeds(&mut home.here("uninstall"));
    assert!(holds(home.program(), original) && names(&home.tools) == ["yt-dlp.exe"]);
}

#[test]
#[ignore = "needs Wine and the Windows build"]
fn ctrl_c_stops_meshdog_exe_cleanly() {
    let home = Home::new();
    let (mut watchdog, _) = Server::start(&mut windows_meshdog(&home, &[]), "waiting for callers");
    // Wine turns SIGINT into CTRL_C_EVENT.
    let pid = rustix::process::Pid::from_child(&watchdog.process);
    rustix::process::kill_process(pid, rustix::process::Signal::INT).unwrap();
    watchdog.says("stopping");
    assert!(watchdog.process.wait().unwrap().success());
}

#[test]
#[ignore = "needs Wine and the Windows build"]
fn wrapper_exe_takes_any_host_only_with_the_games_setting_and_in_a_private_instance() {
    const SETTING: [&str; 4] = [r"HKCU\Software\VRChat\VRChat", "/v", "VRC_ALLOW_UNTRUSTED_URL_h3795044449", "/f"];
    let home = Home::new();
    copy_program(&windows_build("meshdog-ytdlp.exe"), &home.program());
    let mock = Mock::beside(&home);
    let registry = |verb, value: &[&str]| succeeds(wine(&home, "reg".as_ref()).arg(verb).args(SETTING).args(value));
    let is_direct_in = |tags: &str| {
        log(&home.tools, &[&format!("[Behaviour] Joining wrld_1:2{tags}")]);
        let mut wrapper = wine(&home, &home.program());
        let wrapper = wrapper.args(vrchat_call(SOURCE)).stdout(Stdio::piped()).spawn().unwrap();
        let request = mock.answer(RESOLVED);
        assert!(wrapper.wait_with_output().unwrap().status.success());
        request["direct_only"] == true
    };
    registry("add", &["/t", "REG_DWORD", "/d", "1"]);
    assert!(!is_direct_in("~hidden(usr_3)"));
    assert!(is_direct_in("~region(eu)"));
    registry("add", &["/t", "REG_DWORD", "/d", "0"]);
    assert!(is_direct_in("~hidden(usr_3)"));
    registry("delete", &[]);
    assert!(is_direct_in("~hidden(usr_3)"));
}

/// Wine gives a program that is started from a terminal a console of its own, as Explorer does.
#[tokio::test]
#[ignore = "needs Wine, the Windows build and tmux"]
async fn a_double_click_offers_the_install_and_keeps_an_error_on_screen() {
    let home = Home::new();
    let original = testkit::original(fs::read(windows_build("meshdog.exe")).unwrap());
    let runtime_data = home.folder.path().join("Steam/steamapps/common/Resonite/RuntimeData");
    fs::create_dir_all(&runtime_data).unwrap();
    write_old(runtime_data.join("yt-dlp.exe"), &original);
    let name = home.folder.path().file_name().unwrap().display();
    let config = format!(r"{CONFIG}pipe.path = '\\.\pipe\{name}'");
    let double_click = async |config: &str| {
        fs::write(home.folder.path().join("config.toml"), config).unwrap();
        support::Terminal::open(&wine(&home, &windows_build("meshdog.exe")), 200, 30).await
    };
    let steam = [r"HKCU\Software\Valve\Steam", "/v", "SteamPath", "/f"];
    let registry = |verb, value: &[&str]| succeeds(wine(&home, "reg".as_ref()).arg(verb).args(steam).args(value));
    registry("add", &["/d", &format!("Z:{}", home.folder.path().join("Steam").display())]);

    let window = double_click("log.console = 'loud'").await;
    assert!(window.shows("Press Enter to close").await.contains("unknown value `loud`"));
    window.press("Enter").await;
    window.closes().await;

    for (answer, outcome) in [("n", "Nothing was installed"), ("y", "the wrapper is in")] {
        assert!(holds(runtime_data.join("yt-dlp.exe"), &original));
        let window = double_click(&config).await;
        window.shows("Install now?").await;
        window.press(answer).await;
        window.press("Enter").await;
        assert!(window.shows("waiting for callers").await.contains(outcome));
        window.press("C-c").await;
        window.closes().await;
    }
    let screen = double_click(&config).await.shows("waiting for callers").await;
    registry("delete", &[]);
    assert!(!screen.contains("Install now?") && holds(runtime_data.join("yt-dlp-og.exe"), original), "{screen}");
}
