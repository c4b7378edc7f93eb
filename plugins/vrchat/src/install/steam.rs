//! Steam's libraries, the folders in which it keeps games.

use std::fs;
use std::path::{Path, PathBuf};

const LIBRARY_LISTS: [&str; 2] = ["steamapps/libraryfolders.vdf", "config/libraryfolders.vdf"];

/// Every library of this user's Steam installs. One may come several times, or not exist.
pub fn libraries() -> Vec<PathBuf> {
    let roots = roots();
    let lists = roots.iter().flat_map(|root| LIBRARY_LISTS.into_iter().flat_map(|list| in_any_case(root, list)));
    let listed: Vec<_> = lists.flat_map(|list| paths_in(&list)).collect();
    [roots, listed].concat()
}

/// What exists at `path` under `base`. Steam has spelt `steamapps` in several ways, and a library that Windows made
/// may have any.
pub fn in_any_case(base: &Path, path: &str) -> Vec<PathBuf> {
    path.split('/').fold(vec![base.into()], |folders, name| {
        let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
        entries.filter(|entry| entry.file_name().eq_ignore_ascii_case(name)).map(|entry| entry.path()).collect()
    })
}

/// The key before a library's path has changed over the years; nothing else in the file is a path.
fn paths_in(list: &Path) -> Vec<PathBuf> {
    let text = fs::read(list).unwrap_or_default();
    let text = String::from_utf8_lossy(&text);
    text.split('"').map(|word| PathBuf::from(word.replace(r"\\", r"\"))).filter(|path| path.is_absolute()).collect()
}

#[cfg(windows)]
fn roots() -> Vec<PathBuf> {
    let steam = windows_registry::CURRENT_USER.open(r"Software\Valve\Steam");
    let registered = steam.and_then(|steam| steam.get_string("SteamPath")).map(PathBuf::from);
    let usual = std::env::var_os("ProgramFiles(x86)").map(|programs| Path::new(&programs).join("Steam"));
    registered.into_iter().chain(usual).collect()
}

#[cfg(unix)]
fn roots() -> Vec<PathBuf> {
    const IN_HOME: [&str; 7] = [
        ".steam/steam",
        ".steam/root",
        ".steam/debian-installation",
        ".local/share/Steam",
        ".var/app/com.valvesoftware.Steam/data/Steam",
        ".var/app/com.valvesoftware.Steam/.local/share/Steam",
        "snap/steam/common/.local/share/Steam",
    ];
    let home = std::env::home_dir().unwrap_or_default();
    let moved = std::env::var_os("XDG_DATA_HOME").into_iter().flat_map(|data| in_any_case(data.as_ref(), "Steam"));
    IN_HOME.iter().flat_map(|root| in_any_case(&home, root)).chain(moved).collect()
}
