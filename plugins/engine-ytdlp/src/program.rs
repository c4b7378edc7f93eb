//! The yt-dlp programs on this machine.

use crate::folder::Claimed;
use crate::options::Options;
use meshdog_core::Result;
use meshdog_core::anyhow::ensure;
use meshdog_wrapper::is_wrapper;
use meshdog_wrapper::paths::is_in_local_low;
use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};

/// The folder in which each managed yt-dlp has a folder of its own.
pub const INSTALLS: &str = "installs";
/// The file that names the one to use. The wrapper reads it too.
pub const CURRENT: &str = "current";

/// A yt-dlp.
#[derive(Debug)]
pub struct Program {
    pub path: PathBuf,
    /// The folder of a managed one.
    pub folder: Option<Claimed>,
}

impl Program {
    pub fn managed(folder: Claimed) -> Self {
        Self { path: executable(&folder.path, "yt-dlp"), folder: Some(folder) }
    }

    /// The managed one that was installed last. This blocks.
    pub fn current(home: &Path) -> Option<Self> {
        let name = fs::read_to_string(home.join(CURRENT)).ok()?;
        Some(Self::managed(Claimed::open(home.join(INSTALLS).join(name.trim())).ok()?))
    }

    /// Those to try, in order. This blocks.
    pub fn candidates(options: &Options, home: &Path) -> Result<Vec<Self>> {
        let unmanaged = |path| Self { path, folder: None };
        if let Some(path) = &options.path {
            ensure!(
                !is_wrapper(path),
                "plugins.ytdlp.path names {}, which is meshdog's wrapper and not yt-dlp",
                path.display()
            );
            return Ok(vec![unmanaged(path.to_path_buf())]);
        }
        let on_path = which::which_all("yt-dlp").into_iter().flatten();
        // Any low-integrity program can write to LocalLow.
        let trusted = on_path.filter(|path| !is_in_local_low(path) && !is_wrapper(path));
        let mut programs: Vec<_> = trusted.filter_map(|path| std::path::absolute(path).ok()).map(unmanaged).collect();
        if let Some(managed) = Self::current(home) {
            // It comes first while it is kept up to date.
            programs.insert(if options.manage { 0 } else { programs.len() }, managed);
        }
        Ok(programs)
    }

    pub fn is_managed(&self) -> bool {
        self.folder.is_some()
    }
}

/// Both kinds of managed install keep their programs where a Python environment does.
pub fn executable(folder: &Path, name: &str) -> PathBuf {
    folder.join(if cfg!(windows) { "Scripts" } else { "bin" }).join(format!("{name}{EXE_SUFFIX}"))
}
