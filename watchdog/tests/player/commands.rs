//! `install`, `uninstall` and `doctor`.

use crate::*;
use meshdog_vrchat::testkit::{holds, names, write_old};

fn is_stock(tools: &Path) -> bool {
    names(tools) == ["yt-dlp.exe"] && holds(tools.join("yt-dlp.exe"), testkit::original("first"))
}

#[cfg(unix)]
fn has_wrapper(tools: &Path) -> bool {
    holds(tools.join("yt-dlp.exe"), fs::read(WRAPPER).unwrap())
}

#[test]
#[cfg(unix)]
fn install_finds_every_steam_library_once_and_passes_over_leftovers() {
    const PREFIX: &str = "steamapps/compatdata/438100/pfx/drive_c/users/steamuser/AppData/LocalLow";
    let home = Home::new();
    let at = |path: &str| home.folder.path().join(path);
    let [main, second, flatpak, leftover] =
        [".local/share/Steam", "My Games", ".var/app/com.valvesoftware.Steam/data/Steam", "old"]
            .map(|library| tools_folder(&at(library).join(PREFIX), &testkit::original("first")));
    fs::remove_file(leftover.join("yt-dlp.exe")).unwrap();
    fs::create_dir(at(".steam")).unwrap();
    std::os::unix::fs::symlink(at(".local/share/Steam"), at(".steam/steam")).unwrap();
    let libraries = ["My Games", "old", "unplugged"]
        .map(|library| format!("\t\"1\"\r\n\t{{\r\n\t\t\"path\"\t\t{:?}\r\n\t}}\r\n", at(library)));
    let list = format!("\"libraryfolders\"\r\n{{\r\n{}}}", libraries.concat());
    fs::write(at(".steam/steam/steamapps/libraryfolders.vdf"), list).unwrap();

    let printed = succeeds(&mut home.meshdog(&["install"]));
    assert_eq!(printed.matches("the wrapper is in").count(), 3, "{printed}");
    assert!([&main, &second, &flatpak].iter().all(|tools| has_wrapper(tools)));
    succeeds(&mut home.meshdog(&["uninstall"]));
    assert!([&main, &second, &flatpak].iter().all(|tools| is_stock(tools)));
    assert!(names(&leftover).is_empty() && !at("data").exists());
}

#[test]
#[cfg(unix)]
fn libraries_are_found_in_any_letter_case_and_from_either_list() {
    const PREFIX: &str = "compatdata/438100/pfx/drive_c/users/steamuser/AppData/LocalLow";
    for list in ["SteamApps/LibraryFolders.vdf", "config/libraryfolders.vdf"] {
        let home = Home::new();
        let library = home.folder.path().join("Games");
        let tools = tools_folder(&library.join("SteamApps").join(PREFIX), &testkit::original("first"));
        let list = home.folder.path().join(".local/share/Steam").join(list);
        fs::create_dir_all(list.parent().unwrap()).unwrap();
        fs::write(&list, format!("\"LibraryFolders\"\n{{\n\t\"1\"\t\t{library:?}\n}}")).unwrap();
        succeeds(&mut home.meshdog(&["install"]));
        assert!(has_wrapper(&tools), "{list:?}");
    }
}

#[test]
#[cfg(unix)]
fn install_wraps_the_ytdlp_that_resonite_runs_on_linux() {
    let home = Home::new();
    let folder = home.folder.path().join(".local/share/Steam/steamapps/common/Resonite/RuntimeData");
    let program = folder.join("yt-dlp_linux");
    let original = testkit::original("#!/bin/sh\necho Resonite\\'s own\nexit\n");
    fs::create_dir_all(&folder).unwrap();
    write_old(&program, &original);
    write_old(folder.join("yt-dlp.exe"), testkit::original("for Windows"));

    assert!(succeeds(&mut home.meshdog(&["install"])).contains("ok    Resonite"));
    assert!(holds(&program, fs::read(WRAPPER).unwrap()));
    assert_eq!(succeeds(home.command(&program).arg("-U")), "Resonite's own\n");
    assert!(succeeds(&mut home.meshdog(&["doctor"])).contains("ok    Resonite"));
    fs::copy(&program, folder.join("yt-dlp_linux.backup")).unwrap();
    succeeds(&mut home.meshdog(&["uninstall"]));
    assert!(holds(&program, original));
    assert_eq!(names(&folder), ["yt-dlp.exe", "yt-dlp_linux"]);
}

#[test]
#[cfg(unix)]
fn uninstall_remembers_a_folder_that_is_away() {
    let home = Home::new();
    let [here, away] = ["VRChat", "unplugged"].map(|name| home.folder.path().join(name));
    succeeds(&mut home.here("install"));
    fs::rename(&here, &away).unwrap();
    let printed = succeeds(&mut home.meshdog(&["uninstall"]));
    fs::rename(&away, &here).unwrap();
    let report = succeeds(&mut home.meshdog(&["doctor"]));
    succeeds(&mut home.meshdog(&["uninstall"]));
    assert!(is_stock(&home.tools));
    assert!(printed.contains("is not there now") && report.contains("is back. Run that again"), "{printed}{report}");
}

#[test]
fn install_says_where_a_displaced_program_went() {
    let home = Home::new();
    write_old(home.tools.join("yt-dlp-og.exe"), "a stub");
    let printed = succeeds(&mut home.here("install"));
    let (_, copy) = printed.lines().find_map(|line| line.split_once("in the way is now ")).expect(&printed);
    assert!(holds(home.folder.path().join(copy), "a stub"));
}

#[test]
#[cfg(unix)]
fn uninstall_remembers_a_folder_that_was_named_by_hand() {
    let home = Home::new();
    fails_saying(&mut home.meshdog(&["install"]), "--tools-dir");
    succeeds(&mut home.meshdog(&["install", "--tools-dir", "VRChat/VRChat/Tools/"]));
    succeeds(&mut home.meshdog(&["uninstall"]));
    assert!(is_stock(&home.tools));
}

#[test]
fn a_wrong_folder_or_wrapper_is_named_and_nothing_changes() {
    let home = Home::new();
    for verb in ["install", "uninstall"] {
        fails_saying(&mut home.meshdog(&[verb, "--tools-dir", "nowhere"]), "nowhere");
    }
    fails_saying(home.here("install").args(["--wrapper", "missing.exe"]), "missing.exe");
    fails_saying(home.here("install").arg("--wrapper").arg(home.program()), "not meshdog-ytdlp");
    assert!(is_stock(&home.tools) && !home.folder.path().join("data").exists());
}

// On Windows the defaults would be the real user's, wherever `HOME` points.
#[test]
#[cfg(unix)]
fn uninstall_works_without_the_record_and_with_a_broken_config() {
    let home = Home::new();
    succeeds(&mut home.here("install"));
    assert!(has_wrapper(&home.tools));
    fs::write(home.folder.path().join("config.toml"), "log.nonsense = 1").unwrap();
    assert!(succeeds(&mut home.here("uninstall")).contains("nonsense"));
    assert!(is_stock(&home.tools));
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs strace"]
fn killed_at_any_step_the_folder_works_and_the_original_is_not_lost() {
    let original = testkit::original("first");
    let mut kills = 0;
    for verb in ["install", "uninstall"] {
        for calls in ["fsync", "/^rename", "/^unlink", "/^(copy_file_range|write)$"] {
            for nth in 1.. {
                let home = Home::new();
                if verb == "uninstall" {
                    succeeds(&mut home.here("install"));
                }
                let mut traced = home.command("strace");
                traced.args(["-o/dev/null", &format!("--inject={calls}:signal=KILL:when={nth}")]);
                let status = traced.arg(MESHDOG).args(home.here(verb).get_args()).output().unwrap().status;
                if status.success() {
                    break;
                }
                assert_eq!(status.code(), None, "it should have been killed");
                kills += 1;
                let is_wrapped = has_wrapper(&home.tools) && holds(home.tools.join("yt-dlp-og.exe"), &original);
                assert!(is_wrapped || holds(home.program(), &original), "{verb}, {calls} {nth}");
                succeeds(&mut home.here("uninstall"));
                assert!(is_stock(&home.tools), "{verb}, {calls} {nth}: {:?}", names(&home.tools));
            }
        }
    }
    assert!(kills > 20);
}

#[test]
fn naming_a_folder_near_the_right_one_gets_the_right_one_as_advice() {
    let home = Home::new();
    for near in ["VRChat/VRChat", "VRChat", ".", "VRChat/VRChat/Tools/yt-dlp.exe"] {
        for verb in ["install", "uninstall"] {
            let advice = format!("{}\"", Path::new("VRChat").join("Tools").display());
            fails_saying(&mut home.meshdog(&[verb, "--tools-dir", near]), &advice);
        }
    }
    assert!(is_stock(&home.tools));
}

#[test]
fn doctor_passes_a_sound_setup() {
    let home = Home::new();
    let (_node, upstream) = home.node();
    succeeds(&mut home.here("install"));
    let _watchdog = Server::start(&mut home.meshdog(&["--set", &upstream]), "keeping the wrapper");
    testkit::eventually("the port is published", || cfg!(windows) || home.tools.join("meshdog-port.txt").exists());
    let report = succeeds(&mut home.meshdog(&["doctor", "--set", &upstream]));
    for topic in ["config", "pipe", "node", "yt-dlp", "VRChat"] {
        assert!(report.contains(&format!("ok    {topic}")), "{report}");
    }
}

#[test]
fn doctor_says_how_to_mend_each_problem() {
    let home = Home::new();
    let doctor = |settings: &[&str]| {
        let mut doctor = home.meshdog(&["doctor"]);
        doctor.args(settings.iter().flat_map(|setting| ["--set", setting]));
        doctor
    };
    assert!(succeeds(&mut doctor(&[])).contains("start one with `meshdog run`"));
    fails_saying(&mut doctor(&["upstream.colour=1"]), "the valid keys are");
    let not_a_node = Site::start().video.replace("http", "ws");
    fails_saying(&mut doctor(&[&format!("upstream.urls={not_a_node}")]), "mend upstream.urls");
    fails_saying(&mut doctor(&["node.engines=ytdlp", "plugins.ytdlp.path=absent"]), "FAIL  yt-dlp");

    succeeds(&mut home.here("install"));
    fails_saying(&mut doctor(&["companions=[]"]), "Add \"vrchat\"");
    fails_saying(&mut doctor(&[&format!("pipe.path={}2", home.pipe.display())]), "another pipe");
    fs::remove_file(home.tools.join("yt-dlp-og.exe")).unwrap();
    fails_saying(&mut doctor(&[]), "the original yt-dlp is missing");
    write_old(home.program(), "a stub");
    fails_saying(&mut doctor(&[]), "another tool's");
    write_old(home.program(), testkit::original("second"));
    fails_saying(&mut doctor(&[]), "VRChat has put its own");
}
