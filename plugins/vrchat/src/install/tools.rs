//! The files in one Tools folder.
//!
//! Every change is one rename of a file that is already whole, and the backup comes first. So however a change
//! is interrupted, `yt-dlp.exe` works and the original exists.

use super::program::{Program, is_open, same_bytes};
use super::staged::{self, Mode, Staged, staging_path};
use meshdog_wrapper::paths::{PIPE_FILE, PORT_FILE};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fmt, io};

const PROGRAM: &str = "yt-dlp.exe";
const BACKUP: &str = "yt-dlp-og.exe";
/// Where another tool may have put the original.
const FOREIGN_BACKUP: &str = "yt-dlp.exe.bkp";
/// A file written more lately than this may be opened again for more.
const SETTLING: Duration = Duration::from_millis(250);

/// One of VRChat's Tools folders.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tools(PathBuf);

/// `yt-dlp.exe` as it was at one moment. A change that is based on it fails if the file has moved on.
pub(super) struct Sight {
    pub program: Program,
    stamp: Option<(u64, SystemTime)>,
}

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

    /// What VRChat runs.
    pub fn program(&self) -> PathBuf {
        self.0.join(PROGRAM)
    }

    /// Where the wrapper looks for the original.
    pub fn backup(&self) -> PathBuf {
        self.0.join(BACKUP)
    }

    /// Fails with `ResourceBusy` while the file is being written.
    pub(super) fn look(&self, wrapper: &Path) -> io::Result<Sight> {
        let stamp = self.stamp();
        if stamp.is_some_and(|(_, written)| written.elapsed().is_ok_and(|age| age < SETTLING)) {
            return Err(busy());
        }
        Ok(Sight { program: Program::at(&self.program(), wrapper)?, stamp })
    }

    /// The newest whole yt-dlp in the folder.
    pub(super) fn original(&self, wrapper: &Path) -> io::Result<Option<PathBuf>> {
        for path in [PROGRAM, BACKUP, FOREIGN_BACKUP].map(|name| self.0.join(name)) {
            if Program::at(&path, wrapper)? == Program::Original {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    /// Backs up `original`, and puts `wrapper` in the place of what was seen.
    pub(super) fn swap_in(&self, seen: &Sight, original: &Path, wrapper: &Path) -> io::Result<()> {
        self.check_still(seen)?;
        let stage = |to: &Path, from: &Path| match same_bytes(to, from) {
            true => Ok(None),
            false => Staged::new(to, File::open(from)?, Mode::Program).map(Some),
        };
        let staged = [stage(&self.backup(), original)?, stage(&self.program(), wrapper)?];
        self.check_still(seen)?;
        staged.into_iter().flatten().try_for_each(Staged::commit)
    }

    /// Undoes every change. Returns false if there was no original to put back.
    pub(super) fn restore(&self, seen: &Sight, wrapper: &Path) -> io::Result<bool> {
        let original = self.original(wrapper)?;
        self.check_still(seen)?;
        // Before the original returns, for after that nothing may show that this folder was changed.
        for name in [PIPE_FILE, PORT_FILE] {
            self.set_note(name, None)?;
        }
        for name in [PROGRAM, BACKUP, PIPE_FILE, PORT_FILE] {
            staged::remove(&staging_path(&self.0.join(name)))?;
        }
        match &original {
            Some(path) if *path == self.backup() => staged::rename(path, &self.program())?,
            Some(path) if *path == self.program() => staged::remove(&self.backup())?,
            Some(path) => Staged::new(&self.program(), File::open(path)?, Mode::Program)?.commit()?,
            // A wrapper with nothing behind it would break every video. VRChat replaces a missing file.
            None if seen.program == Program::Wrapper => staged::remove(&self.program())?,
            None => {}
        }
        Ok(original.is_some())
    }

    /// Writes or removes a small file for the wrapper to read.
    pub(super) fn set_note(&self, name: &str, text: Option<&str>) -> io::Result<()> {
        match text {
            Some(text) => Staged::new(&self.0.join(name), text.as_bytes(), Mode::Private)?.commit(),
            None => staged::remove(&self.0.join(name)),
        }
    }

    fn stamp(&self) -> Option<(u64, SystemTime)> {
        let metadata = fs::metadata(self.program()).ok()?;
        Some((metadata.len(), metadata.modified().ok()?))
    }

    /// Swapping a file that VRChat has open has crashed it.
    fn check_still(&self, seen: &Sight) -> io::Result<()> {
        if is_open(&self.program()) || self.stamp() != seen.stamp { Err(busy()) } else { Ok(()) }
    }
}

fn busy() -> io::Error {
    io::Error::new(io::ErrorKind::ResourceBusy, "yt-dlp.exe is in use; close VRChat and try again")
}

impl fmt::Display for Tools {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.display().fmt(f)
    }
}
