//! Where a wrapper and a watchdog find each other's files when nothing says otherwise.

use std::env;
use std::path::{Path, PathBuf};

/// The default state folder: `LocalLow\WKVRCProxy` on Windows, elsewhere `meshdog` in the XDG state folder.
pub fn state_dir() -> PathBuf {
    #[cfg(windows)]
    return local_low().unwrap_or_default().join("WKVRCProxy");
    #[cfg(unix)]
    dirs::state_dir().or_else(dirs::data_local_dir).unwrap_or_default().join("meshdog")
}

/// The default data folder: `meshdog` in `AppData\Local` on Windows, elsewhere in the XDG data folder.
pub fn data_dir() -> PathBuf {
    #[cfg(windows)]
    let base = known_folders::get_known_folder_path(known_folders::KnownFolder::LocalAppData);
    #[cfg(unix)]
    let base = dirs::data_local_dir();
    base.unwrap_or_default().join("meshdog")
}

/// The default pipe: on Windows the name that existing wrappers dial, elsewhere a socket in the user's runtime
/// folder or, without one, in `state_dir`.
pub fn pipe(state_dir: &Path) -> PathBuf {
    #[cfg(unix)]
    return dirs::runtime_dir().as_deref().unwrap_or(state_dir).join("meshdog.sock");
    #[cfg(windows)]
    {
        let _ = state_dir;
        PathBuf::from(r"\\.\pipe\WKVRCProxy.resolve")
    }
}

/// The user's `AppData\LocalLow`, the one place that a low-integrity program can write.
#[cfg(windows)]
pub fn local_low() -> Option<PathBuf> {
    known_folders::get_known_folder_path(known_folders::KnownFolder::LocalAppDataLow)
}

/// Whether `path` is under a folder named `LocalLow`, as written or once links are followed. Any low-integrity program
/// can write there, so nothing in it may be run or obeyed.
pub fn is_in_local_low(path: &Path) -> bool {
    let names_it = |path: &Path| path.iter().any(|folder| folder.eq_ignore_ascii_case("LocalLow"));
    names_it(path) || path.canonicalize().is_ok_and(|real| names_it(&real))
}

/// The path in an environment variable, unless that is unset or empty.
pub(crate) fn from_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The file beside a wrapper that names the pipe, if that is not the default.
pub const PIPE_FILE: &str = "meshdog-pipe.txt";

/// The file beside a wrapper that holds a [`Port`](crate::port::Port).
pub const PORT_FILE: &str = "meshdog-port.txt";

/// Whether `path` names a pipe on this machine.
#[cfg(windows)]
pub fn is_local_pipe(path: &Path) -> bool {
    // Resolves `..` and forward slashes as opening it would.
    let path = std::path::absolute(path).unwrap_or_default();
    path.to_string_lossy().to_ascii_lowercase().starts_with(r"\\.\pipe\")
}
