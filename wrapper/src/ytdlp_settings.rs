//! Finds the settings that the caller's own yt-dlp would obey, and that a watchdog cannot see.

use std::path::{Path, PathBuf};
use std::{env, fs};

const CONFIG_FILE: &str = "yt-dlp.conf";

/// Whether the environment names a proxy.
pub fn has_proxy() -> bool {
    let is_proxy = |name: &std::ffi::OsStr| {
        ["http_proxy", "https_proxy", "all_proxy"].iter().any(|proxy| name.eq_ignore_ascii_case(proxy))
    };
    env::vars_os().any(|(name, value)| is_proxy(&name) && !value.is_empty())
}

/// Whether yt-dlp would find options in the working folder, or beside one of the `programs` that the caller could be
/// running without the wrapper. The user's and the system's config files are the engine's to read.
pub fn has_config(programs: impl Iterator<Item = PathBuf>) -> bool {
    let portable = programs.map(|program| program.with_file_name(CONFIG_FILE));
    portable.chain([CONFIG_FILE.into()]).any(|file| has_options(&file))
}

fn has_options(file: &Path) -> bool {
    let text = fs::read(file).unwrap_or_default();
    String::from_utf8_lossy(&text).lines().map(str::trim).any(|line| !line.is_empty() && !line.starts_with('#'))
}
