//! The names in the folder where a game keeps its yt-dlp.

use super::staged::{self, Mode, Staged};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fmt, fs, io};

/// A game that runs a yt-dlp of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Game {
    /// Its folder is named `Tools`. A folder of no known name is taken to be this game's.
    VrChat,
    /// Its folder is named `RuntimeData`.
    Resonite,
}

impl Game {
    /// What people call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::VrChat => "VRChat",
            Self::Resonite => "Resonite",
        }
    }
}

/// The folder in which a game keeps its yt-dlp.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tools(PathBuf);

/// A file's size and the time of its last write.
pub type Stamp = Option<(u64, SystemTime)>;

impl Tools {
    /// The folder at `path`, under its one true name if it exists.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self(dunce::canonicalize(&path).or_else(|_| std::path::absolute(&path)).unwrap_or(path))
    }

    /// The folder.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Whose it is.
    pub fn game(&self) -> Game {
        let is_resonites = self.0.file_name().is_some_and(|name| name.eq_ignore_ascii_case("RuntimeData"));
        if is_resonites { Game::Resonite } else { Game::VrChat }
    }

    /// What the game runs.
    pub fn program(&self) -> PathBuf {
        self.0.join(if self.is_for_linux() { "yt-dlp_linux" } else { "yt-dlp.exe" })
    }

    /// Where the wrapper looks for the original.
    pub fn backup(&self) -> PathBuf {
        self.0.join(if self.is_for_linux() { "yt-dlp-og" } else { "yt-dlp-og.exe" })
    }

    /// Whether the game runs a Linux program, as Resonite does there.
    pub(crate) fn is_for_linux(&self) -> bool {
        cfg!(unix)
            && self.game() == Game::Resonite
            && ["yt-dlp_linux", "yt-dlp-og"].iter().any(|name| self.0.join(name).exists())
    }

    /// The stamp of [`program`](Self::program).
    pub(crate) fn stamp(&self) -> Stamp {
        let metadata = fs::metadata(self.program()).ok()?;
        Some((metadata.len(), metadata.modified().ok()?))
    }

    /// Writes or removes a small file for the wrapper to read.
    pub(super) fn set_note(&self, name: &str, text: Option<&str>) -> io::Result<()> {
        match text {
            Some(text) => Staged::new(&self.0.join(name), text.as_bytes(), Mode::Private)?.commit(),
            None => staged::remove(&self.0.join(name)),
        }
    }
}

impl fmt::Display for Tools {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.display().fmt(f)
    }
}
