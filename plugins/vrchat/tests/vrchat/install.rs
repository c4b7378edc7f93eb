use super::*;
use meshdog_vrchat::install::{Program, Undone};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::fs::{self, File};

#[test]
fn uninstall_restores_the_original_and_leaves_nothing() {
    let game = Game::new();
    let wrapper = game.home.path().join("wrapper");
    game.installs.install(&game.tools, &wrapper, Some("a pipe".as_ref())).unwrap();
    assert!(game.is_wrapped_around(&original("first")));
    assert_eq!(game.installs.uninstall(&game.tools).unwrap(), Undone::Restored);
    assert!(game.is_stock(&original("first")));
    assert_eq!(names(game.home.path()), ["VRChat", "wrapper"]);
}

#[test]
fn a_second_install_updates_the_wrapper_and_keeps_the_original() {
    let game = Game::new();
    write_old(game.home.path().join("wrapper"), "an older wrapper");
    game.install().unwrap();
    write_old(game.home.path().join("wrapper"), WRAPPER);
    game.install().unwrap();
    assert!(game.is_wrapped_around(&original("first")));
}

#[test]
fn uninstall_keeps_a_newer_original_that_vrchat_has_written() {
    let game = Game::new();
    game.install().unwrap();
    write_old(game.tools.program(), original("second"));
    game.installs.uninstall(&game.tools).unwrap();
    assert!(game.is_stock(&original("second")));
}

#[test]
fn uninstall_never_leaves_a_wrapper_with_nothing_behind_it() {
    let game = Game::new();
    game.install().unwrap();
    fs::remove_file(game.tools.backup()).unwrap();
    assert_eq!(game.installs.uninstall(&game.tools).unwrap(), Undone::Removed);
    assert!(names(game.tools.path()).is_empty());
}

#[test]
fn another_tools_read_only_stub_is_replaced_and_its_backup_is_the_original() {
    for backup in ["yt-dlp-og.exe", "yt-dlp.exe.bkp"] {
        let game = Game::new();
        fs::rename(game.tools.program(), game.file(backup)).unwrap();
        write_old(game.tools.program(), "a stub");
        make_read_only(&game.tools.program());
        game.install().unwrap();
        assert!(game.is_wrapped_around(&original("first")), "{backup}");
        game.installs.uninstall(&game.tools).unwrap();
        assert!(holds(game.tools.program(), original("first")) && game.has_kept(b"a stub"), "{backup}");
    }
}

#[test]
fn a_stub_is_never_taken_for_the_original() {
    let game = Game::new();
    write_old(game.tools.program(), "a stub");
    write_old(game.tools.backup(), "another stub");
    assert!(game.install().unwrap_err().to_string().contains("log in to VRChat once"));
    assert!(holds(game.tools.program(), "a stub") && holds(game.tools.backup(), "another stub"));
    assert!(game.installs.folders().unwrap().is_empty());
}

#[test]
fn uninstall_leaves_another_tools_install_alone() {
    let game = Game::new();
    fs::rename(game.tools.program(), game.tools.backup()).unwrap();
    write_old(game.tools.program(), "a stub");
    assert_eq!(game.installs.uninstall(&game.tools).unwrap(), Undone::Nothing);
    assert!(holds(game.tools.program(), "a stub") && holds(game.tools.backup(), original("first")));
}

#[test]
fn part_of_a_download_is_not_an_original_however_large() {
    let game = Game::new();
    let identify = |program: &[u8]| {
        write_old(game.tools.program(), program);
        game.installs.identify(&game.tools).unwrap()
    };
    let packed = packed_program();
    assert_eq!(identify(&packed), Program::Original);
    assert_eq!(identify(&packed[..packed.len() - 1]), Program::Other);
    assert_eq!(identify(&packed[..11 << 20]), Program::Other);
    assert_eq!(identify(&windows_program(10 << 20, b"")), Program::Original);
    assert_eq!(identify(&windows_program(11 << 20, b"")), Program::Other);
}

#[test]
fn a_file_that_vrchat_has_open_is_not_swapped() {
    let game = Game::new();
    let _open = File::open(game.tools.program()).unwrap();
    assert!(game.install().unwrap_err().to_string().contains("in use"));
    assert!(game.is_stock(&original("first")));
    assert!(game.installs.folders().unwrap().is_empty());
}

#[test]
fn a_windows_program_is_replaced_only_by_the_windows_wrapper() {
    let game = Game::new();
    write_old(game.tools.program(), packed_program());
    assert!(format!("{:#}", game.install().unwrap_err()).contains("meshdog-ytdlp.exe"));
    assert!(game.is_stock(&packed_program()));
}

#[test]
fn a_large_stub_does_not_become_the_original() {
    for (case, real) in [("packed", packed("real")), ("not packed", original("real"))] {
        let game = Game::new();
        write_old(game.tools.program(), original("a large stub"));
        write_old(game.tools.backup(), &real);
        game.install().unwrap();
        assert!(game.is_wrapped_around(&real) && game.has_kept(&original("a large stub")), "{case}");
    }
}

#[test]
fn the_games_own_program_comes_before_a_backup_that_another_tool_left() {
    let game = Game::new();
    write_old(game.tools.program(), packed("current"));
    write_old(game.tools.backup(), packed("stale"));
    make_read_only(&game.tools.backup());
    game.install().unwrap();
    assert!(game.is_wrapped_around(&packed("current")) && game.has_kept(&packed("stale")));
}

#[test]
fn a_folder_that_is_away_is_uninstalled_when_it_is_back() {
    let game = Game::new();
    game.install().unwrap();
    let [here, away] = ["VRChat", "unplugged"].map(|name| game.home.path().join(name));
    fs::rename(&here, &away).unwrap();
    for _ in 0..2 {
        assert_eq!(game.installs.uninstall(&game.tools).unwrap(), Undone::Away);
    }
    assert!(game.installs.folders().unwrap().is_empty() && game.installs.away().unwrap().contains(&game.tools));
    fs::rename(&away, &here).unwrap();
    assert_eq!(game.installs.uninstall(&game.tools).unwrap(), Undone::Restored);
    assert!(game.is_stock(&original("first")));
    assert_eq!(names(game.home.path()), ["VRChat", "wrapper"]);
}

#[test]
fn the_record_of_version_0_1_opens() {
    let game = Game::new();
    let record = game.home.path().join("data/vrchat");
    fs::create_dir_all(&record).unwrap();
    fs::write(record.join("folders.json"), format!("[\n  {}\n]", serde_json::json!(game.tools.path()))).unwrap();
    fs::write(record.join("meshdog-ytdlp.exe"), WRAPPER).unwrap();
    fs::rename(game.tools.program(), game.tools.backup()).unwrap();
    write_old(game.tools.program(), WRAPPER);
    assert!(game.installs.folders().unwrap().contains(&game.tools));
    assert_eq!(game.installs.identify(&game.tools).unwrap(), Program::Wrapper);
    game.installs.uninstall(&game.tools).unwrap();
    assert!(game.is_stock(&original("first")) && !record.exists());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    /// Before each command, another program writes a new file under one of the names that meshdog looks at.
    #[test]
    fn no_program_is_lost_whatever_others_put_in_the_folder(
        steps in prop::collection::vec((0..3usize, 0..3u8, any::<bool>()), 1..5),
    ) {
        let game = Game::new();
        for (serial, (name, kind, installs)) in steps.into_iter().enumerate() {
            let label = format!("program {serial}");
            let program = match kind {
                0 => label.into_bytes(),
                1 => original(label),
                _ => packed(&label),
            };
            write_old(game.file(["yt-dlp.exe", "yt-dlp-og.exe", "yt-dlp.exe.bkp"][name]), program);
            let present = || names(game.tools.path()).into_iter().map(|name| game.file(&name));
            let before: Vec<_> = present().map(|path| fs::read(path).unwrap()).collect();
            let _may_refuse = if installs { game.install() } else { game.installs.uninstall(&game.tools).map(drop) };
            for program in before.iter().filter(|program| *program != WRAPPER.as_bytes()) {
                prop_assert!(present().any(|path| holds(path, program)) || game.has_kept(program), "step {serial}");
            }
        }
    }
}
