//! Folders that several meshdog processes share, and that a killed one must not leave behind for good.

use meshdog_core::blocking;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tempfile::TempDir;

const CLAIM: &str = "in-use.lock";

/// A folder that [`sweep`] spares for as long as this value, or its process, lives. All of this blocks.
#[derive(Debug)]
pub struct Claimed {
    pub path: PathBuf,
    _lock: File,
}

impl Claimed {
    /// A new folder in `parent`, for this user alone.
    pub fn create(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent)?;
        let _no_sweep = lock_sweeping(parent)?;
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let path = builder.prefix("").tempdir_in(parent)?.keep();
        File::create(path.join(CLAIM))?;
        Self::open(path)
    }

    pub fn open(path: PathBuf) -> io::Result<Self> {
        let lock = File::open(path.join(CLAIM))?;
        lock.try_lock_shared()?;
        Ok(Self { path, _lock: lock })
    }
}

/// Removes each folder in `parent` that nobody claims. What cannot be removed waits for the next sweep.
pub fn sweep(parent: &Path) {
    let Ok(_no_creation) = lock_sweeping(parent) else { return };
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let claim = File::open(entry.path().join(CLAIM));
        if entry.path().is_dir() && !claim.as_ref().is_ok_and(|claim| claim.try_lock().is_err()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn lock_sweeping(parent: &Path) -> io::Result<File> {
    let lock = File::create(parent.join("sweep.lock"))?;
    lock.lock()?;
    Ok(lock)
}

/// A temporary folder, if one could be made, that is removed off the runtime.
pub struct Scratch(Option<TempDir>);

impl Scratch {
    pub async fn new_in(parent: &Path) -> Self {
        let parent = parent.to_owned();
        Self(blocking(|| Ok(TempDir::new_in(parent)?)).await.ok())
    }

    pub fn path(&self) -> Option<&Path> {
        self.0.as_ref().map(TempDir::path)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if let (Some(folder), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(async {
                // Windows removes no file of a process that is still dying.
                tokio::time::sleep(Duration::from_secs(1)).await;
                tokio::task::spawn_blocking(|| folder.close());
            });
        }
    }
}
