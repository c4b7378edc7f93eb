//! Which yt-dlp the wrapper stands in for.

use crate::mark::is_wrapper;
use crate::paths::{self, from_variable, is_in_local_low};
use crate::vrchat;
use std::env::consts::EXE_EXTENSION;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// The original of the wrapper at `wrapper`: `yt-dlp-og` beside it and, outside VRChat's folder, else the managed
/// yt-dlp or the first on `PATH`.
pub fn find(wrapper: &Path) -> io::Result<PathBuf> {
    let backup = wrapper.with_file_name("yt-dlp-og").with_extension(EXE_EXTENSION);
    match fs::metadata(&backup) {
        Ok(_) if is_wrapper(&backup) => Err(unusable(&backup, "it is a copy of the wrapper")),
        Ok(_) => Ok(backup),
        Err(error) if vrchat::is_its_ytdlp(wrapper) => Err(unusable(&backup, error)),
        Err(_) => managed().or_else(|| on_path().find(|program| !is_wrapper(program))).ok_or_else(|| {
            io::Error::other("there is no yt-dlp to run. Run `meshdog install`, or put yt-dlp on PATH.")
        }),
    }
}

/// Each program named `yt-dlp` on `PATH` that may be trusted.
pub fn on_path() -> impl Iterator<Item = PathBuf> {
    which::which_all_global("yt-dlp").into_iter().flatten().filter(|program| !is_in_local_low(program))
}

/// The yt-dlp that meshdog installed last.
fn managed() -> Option<PathBuf> {
    let home = from_variable("MESHDOG_DATA_DIR").unwrap_or_else(paths::data_dir).join("ytdlp");
    let install = home.join("installs").join(fs::read_to_string(home.join("current")).ok()?.trim());
    let programs = install.join(if cfg!(windows) { "Scripts" } else { "bin" });
    Some(programs.join("yt-dlp").with_extension(EXE_EXTENSION)).filter(|program| program.is_file())
}

pub fn unusable(original: &Path, why: impl Display) -> io::Error {
    let remedy = match vrchat::is_its_ytdlp(&original.with_file_name("yt-dlp")) {
        true => "Delete yt-dlp.exe in that folder and restart VRChat, which writes a new one.",
        false => "Put a working yt-dlp in its place, or delete it and run `meshdog install`.",
    };
    io::Error::other(format!("cannot run the original yt-dlp, {}: {why}. {remedy}", original.display()))
}
