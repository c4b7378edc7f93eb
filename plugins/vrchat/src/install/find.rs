//! Where VRChat keeps its yt-dlp.

use super::Tools;
use std::collections::BTreeSet;
use std::path::PathBuf;

/// Every Tools folder of this user, each once however many links lead to it.
pub fn find() -> BTreeSet<Tools> {
    let folders = local_lows().into_iter().map(|low| low.join("VRChat/VRChat/Tools"));
    folders.filter(|folder| folder.is_dir()).map(Tools::at).collect()
}

#[cfg(windows)]
fn local_lows() -> Vec<PathBuf> {
    meshdog_wrapper::paths::local_low().into_iter().collect()
}

#[cfg(unix)]
fn local_lows() -> Vec<PathBuf> {
    const STEAM_ROOTS: [&str; 7] = [
        ".steam/steam",
        ".steam/root",
        ".steam/debian-installation",
        ".local/share/Steam",
        ".var/app/com.valvesoftware.Steam/data/Steam",
        ".var/app/com.valvesoftware.Steam/.local/share/Steam",
        "snap/steam/common/.local/share/Steam",
    ];
    const IN_LIBRARY: &str = "steamapps/compatdata/438100/pfx/drive_c/users/steamuser/AppData/LocalLow";

    let home = std::env::home_dir().unwrap_or_default();
    let mut libraries: Vec<_> = STEAM_ROOTS.iter().map(|root| home.join(root)).collect();
    libraries.extend(std::env::var_os("XDG_DATA_HOME").map(|it| PathBuf::from(it).join("Steam")));
    for root in libraries.clone() {
        let list = std::fs::read(root.join("steamapps/libraryfolders.vdf")).unwrap_or_default();
        // The key before a library's path has changed over the years; nothing else in the file is a path.
        let list = String::from_utf8_lossy(&list);
        libraries.extend(list.split('"').filter(|it| it.starts_with('/')).map(PathBuf::from));
    }
    libraries.iter().map(|library| library.join(IN_LIBRARY)).collect()
}
