use super::*;
use meshdog_vrchat::install::{Program, Undone};
use std::fs::{self, File};

#[test]
fn uninstall_restores_the_original_and_leaves_nothing() {
    let game = Game::new();
    let wrapper = game.home.path().join("wrapper");
    game.installs.install(&game.tools, &wrapper, Some("a pipe")).unwrap();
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
        let mut permissions = fs::metadata(game.tools.program()).unwrap().permissions();
        permissions.set_readonly(true);
        fs::set_permissions(game.tools.program(), permissions).unwrap();
        game.install().unwrap();
        assert!(game.is_wrapped_around(&original("first")), "{backup}");
        game.installs.uninstall(&game.tools).unwrap();
        assert!(holds(game.tools.program(), original("first")), "{backup}");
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
        game.installs.identify(&game.tools.program()).unwrap()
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
