//! Tells the wrapper from yt-dlp. Running it would not, since it passes `--version` on.

use std::fs;
use std::path::Path;

/// A game's yt-dlp is larger than this, and the wrapper and most other tools' stubs are not.
pub const LARGEST_STUB: u64 = 10 << 20;

/// Puts the mark into the program that calls this. It is inlined, so that no other program bears it.
#[inline(always)]
pub fn bear() {
    std::hint::black_box("<meshdog-ytdlp: a wrapper, not the original>");
}

/// Whether the file at `path` is `meshdog-ytdlp`, of any version. False if it cannot be read.
pub fn is_wrapper(path: &Path) -> bool {
    // Joined at run time, or every program that can recognise the mark would bear it.
    let mark = std::hint::black_box(["<meshdog-ytdlp: a wrapper,", "not the original>"]).join(" ");
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= LARGEST_STUB)
        && fs::read(path).is_ok_and(|program| memchr::memmem::find(&program, mark.as_bytes()).is_some())
}
