//! The yt-dlp plugin that makes a worker, as files on disk.

use crate::folder::{self, Claimed};
use meshdog_core::Result;
use meshdog_core::anyhow::Context;
use std::path::{Path, PathBuf};
use std::{fs, io};
use tempfile::TempDir;

/// The name and text of each Python file in `worker/`.
const SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));
const PACKAGE: &str = "plugins/meshdog/yt_dlp_plugins/postprocessor/meshdog";

/// A folder that holds the plugin, and in which workers run.
pub struct Plugin(Claimed);

impl Plugin {
    /// Writes it to a new folder under `home`. This blocks.
    pub fn write(home: &Path) -> Result<Self> {
        let parent = home.join("run");
        folder::sweep(&parent);
        // A full or read-only data folder must not stop a yt-dlp that is already installed.
        let elsewhere = |_| Self::write_in(&TempDir::with_prefix("meshdog-")?.keep());
        Self::write_in(&parent).or_else(elsewhere).with_context(|| format!("cannot write to {}", parent.display()))
    }

    fn write_in(parent: &Path) -> io::Result<Self> {
        let folder = Claimed::create(parent)?;
        let package = folder.path.join(PACKAGE);
        fs::create_dir_all(&package)?;
        SOURCES.iter().try_for_each(|(name, text)| fs::write(package.join(name), text))?;
        Ok(Self(folder))
    }

    pub fn folder(&self) -> &Path {
        &self.0.path
    }

    /// For yt-dlp's `--plugin-dirs`.
    pub fn search_path(&self) -> PathBuf {
        self.folder().join("plugins")
    }

    /// False once it has been deleted.
    pub async fn exists(&self) -> bool {
        tokio::fs::metadata(self.folder().join(PACKAGE).join("__init__.py")).await.is_ok()
    }
}
