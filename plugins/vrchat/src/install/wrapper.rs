//! Which wrapper goes into a folder, and what it must be told.

use super::program::is_for_windows;
use super::tools::Tools;
use meshdog_core::Result;
use meshdog_core::anyhow::{Context as _, ensure};
use meshdog_wrapper::{LARGEST_STUB, Route, is_wrapper, paths};
use std::fs;
use std::path::{Path, PathBuf};

const FOR_WINDOWS: &str = "meshdog-ytdlp.exe";
const FOR_LINUX: &str = "meshdog-ytdlp";

/// The name of the wrapper that suits `tools`. VRChat needs the Windows one, under Proton too.
pub fn name_for(tools: &Tools) -> &'static str {
    if tools.is_for_linux() { FOR_LINUX } else { FOR_WINDOWS }
}

/// The file of that name beside this program.
pub fn bundled(name: &str) -> Option<PathBuf> {
    Some(std::env::current_exe().ok()?.with_file_name(name)).filter(|path| path.is_file())
}

/// The wrapper for `tools`: the one that the user `named`, or else the one that came with this program. A Windows
/// wrapper that was named for VRChat's sake is not put where a Linux program must be.
pub fn choose_wrapper(tools: &Tools, named: Option<&Path>) -> Result<PathBuf> {
    let name = name_for(tools);
    let named = named.filter(|named| !(tools.is_for_linux() && is_for_windows(named).unwrap_or(false)));
    let chosen = named.map(PathBuf::from).or_else(|| bundled(name)).or_else(|| bundled(FOR_LINUX));
    chosen.with_context(|| {
        format!("there is no {name} beside this program; unpack the whole archive, or name one with --wrapper")
    })
}

/// The bytes of the wrapper at `path`, if it can stand in for `original`.
pub fn read(path: &Path, original: &Path) -> Result<Vec<u8>> {
    let size = fs::metadata(path)?.len();
    ensure!((1..=LARGEST_STUB).contains(&size), "at {size} bytes, it is not meshdog-ytdlp");
    ensure!(
        !is_for_windows(original)? || (is_for_windows(path)? && is_wrapper(path)),
        "the game needs the Windows build, {FOR_WINDOWS}, under Proton too. \
         Put that beside meshdog, or name it with --wrapper"
    );
    Ok(fs::read(path)?)
}

/// The pipe, if a wrapper must be told of it. A game does not have the environment of the user's shell.
pub fn unusual_pipe(pipe: &Path) -> Option<&Path> {
    Some(pipe).filter(|&pipe| pipe != paths::pipe(&paths::state_dir()))
}

/// Whether the wrapper in `tools` would find `pipe`.
pub fn knows_pipe(tools: &Tools, pipe: &Path) -> bool {
    Route::noted_pipe(tools.path()).as_deref() == unusual_pipe(pipe)
}
