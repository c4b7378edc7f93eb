//! Replaces a file in one step.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

const STAGING_EXTENSION: &str = "meshdog-new";

/// A file that is whole on disk beside its target. It is deleted unless it is committed.
pub(super) struct Staged {
    path: PathBuf,
    target: PathBuf,
}

/// Who may use a new file, on Unix.
#[derive(Clone, Copy)]
pub(super) enum Mode {
    Program = 0o755,
    Private = 0o600,
}

impl Staged {
    pub fn new(target: &Path, mut content: impl Read, mode: Mode) -> io::Result<Self> {
        let staged = Self { path: staging_path(target), target: target.into() };
        // Made anew, since other programs can write to the folder and may have left a link under this name.
        remove(&staged.path)?;
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode as u32);
        #[cfg(windows)]
        let _ = mode;
        let mut file = options.write(true).create_new(true).open(&staged.path)?;
        io::copy(&mut content, &mut file)?;
        file.sync_all()?;
        Ok(staged)
    }

    /// A copy of the program at `source`.
    pub fn copy(target: &Path, source: &Path) -> io::Result<Self> {
        Self::new(target, File::open(source)?, Mode::Program)
    }

    pub fn commit(self) -> io::Result<()> {
        rename(&self.path, &self.target)
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

pub(super) fn staging_path(target: &Path) -> PathBuf {
    target.with_added_extension(STAGING_EXTENSION)
}

/// Whether this is a file that an interrupted change left.
pub(super) fn is_staged(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == STAGING_EXTENSION)
}

pub(super) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    make_writable(to);
    fs::rename(from, to)
}

/// A file that is already gone is no error.
pub(super) fn remove(path: &Path) -> io::Result<()> {
    make_writable(path);
    meshdog_core::files::remove(path)
}

pub(super) fn is_read_only(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|file| file.permissions().readonly())
}

pub(super) fn set_read_only(path: &Path, read_only: bool) -> io::Result<()> {
    if is_read_only(path) == read_only {
        return Ok(());
    }
    let mut permissions = fs::metadata(path)?.permissions();
    #[cfg(unix)]
    if !read_only {
        use std::os::unix::fs::PermissionsExt;
        return fs::set_permissions(path, PermissionsExt::from_mode(permissions.mode() | 0o200));
    }
    permissions.set_readonly(read_only);
    fs::set_permissions(path, permissions)
}

/// Windows neither replaces nor deletes a read-only file.
fn make_writable(path: &Path) {
    if cfg!(windows) {
        let _ = set_read_only(path, false);
    }
}
