//! The names in the folder where a game keeps its yt-dlp.

use super::staged::{self, Mode, Staged};
use super::steam::in_any_case;
use meshdog_core::Result;
use meshdog_core::anyhow::bail;
use std::ffi::OsString;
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

    /// The game that `command` starts: the one that Steam says it is launching, or else one whose folder it names.
    pub fn launched_by(command: &[OsString]) -> Option<Self> {
        let games = [(Self::VrChat, "438100"), (Self::Resonite, "2519830")].into_iter();
        let app_id = std::env::var_os("SteamAppId").unwrap_or_default();
        let is_named =
            |game: Self| command.iter().flat_map(Path::new).any(|name| name.eq_ignore_ascii_case(game.name()));
        let by_id = games.clone().find(|&(_, id)| app_id == id);
        by_id.or_else(|| games.clone().find(|&(game, _)| is_named(game))).map(|(game, _)| game)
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

    /// For a path that a user has typed: fails if they must have meant a folder near it, and says which.
    pub fn check_named(&self) -> Result<()> {
        const BENEATH: [&str; 4] = ["Tools", "VRChat/Tools", "VRChat/VRChat/Tools", "RuntimeData"];
        let has_program = |tools: &Self| tools.program().exists() || tools.backup().exists();
        let beneath = BENEATH.iter().flat_map(|path| in_any_case(&self.0, path)).filter(|path| path.is_dir());
        let above = self.0.parent().filter(|_| self.0.is_file()).map(PathBuf::from);
        match beneath.chain(above).next().filter(|_| !has_program(self)) {
            Some(meant) => {
                bail!("{self} is not the folder that holds the game's yt-dlp; use --tools-dir \"{}\"", meant.display())
            }
            None => Ok(()),
        }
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
