//! Where a wrapper and a watchdog find each other when nothing says otherwise.

use std::path::{Path, PathBuf};

/// The default state folder: `LocalLow\WKVRCProxy` on Windows, elsewhere `meshdog` in the XDG state folder.
pub fn state_dir() -> PathBuf {
    #[cfg(windows)]
    let (base, name) = (local_low(), "WKVRCProxy");
    #[cfg(unix)]
    let (base, name) = (dirs::state_dir().or_else(dirs::data_local_dir), "meshdog");
    base.map_or_else(|| PathBuf::from(name), |base| base.join(name))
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
