//! Where games keep their yt-dlp.

use super::steam::{in_any_case, libraries};
use super::tools::Tools;
use std::collections::BTreeSet;
use std::path::PathBuf;

/// What to tell a user for whom [`find`] finds nothing.
pub const NOT_FOUND: &str = "found no folder with VRChat's or Resonite's yt-dlp in it. \
    Log in to the game once, or name the folder with `meshdog install --tools-dir DIR`";

const IN_LIBRARY: [&str; 2] = [
    "steamapps/compatdata/438100/pfx/drive_c/users/steamuser/AppData/LocalLow/VRChat/VRChat/Tools",
    "steamapps/common/Resonite/RuntimeData",
];

/// Every such folder of this user, each once however many links lead to it.
pub fn find() -> BTreeSet<Tools> {
    let libraries = libraries();
    let in_steam = libraries.iter().flat_map(|library| IN_LIBRARY.into_iter().flat_map(|it| in_any_case(library, it)));
    in_steam.chain(native_vrchat()).filter(|folder| folder.is_dir()).map(Tools::at).collect()
}

/// VRChat's Tools folder, where the game runs without Proton.
pub fn native_vrchat() -> Option<PathBuf> {
    #[cfg(windows)]
    return meshdog_wrapper::paths::local_low().map(|low| low.join("VRChat/VRChat/Tools")).filter(|it| it.is_dir());
    #[cfg(unix)]
    None
}
