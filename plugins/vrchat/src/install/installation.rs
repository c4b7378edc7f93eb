//! The changes to one game's folder.
//!
//! Every change is one rename of a file that is already whole, and the backup comes first. So however a change is
//! interrupted, the game's program works and the original exists. A file that is about to go is first copied to the
//! kept programs, unless it is the wrapper or the same bytes stay in the folder.

use super::busy::is_open;
use super::kept::KeptPrograms;
use super::program::{Program, is_packed, same_bytes};
use super::staged::{self, Staged, is_read_only, set_read_only, staging_path};
use super::tools::{Stamp, Tools};
use meshdog_wrapper::paths::{PIPE_FILE, PORT_FILE};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A file written more lately than this may be opened again for more.
const SETTLING: Duration = Duration::from_millis(250);

pub struct Installation<'a> {
    pub tools: &'a Tools,
    /// The copy of the wrapper that is put in place.
    pub spare: PathBuf,
    pub kept: &'a KeptPrograms,
    /// Whether the backup is one that meshdog made. Before that, it is another tool's.
    pub owns_backup: bool,
}

/// The game's program as it was at one moment. A change that is based on it fails if the file has moved on.
pub struct Snapshot {
    pub program: Program,
    stamp: Stamp,
}

impl Installation<'_> {
    /// Fails with `ResourceBusy` while the file is being written.
    pub fn look(&self) -> io::Result<Snapshot> {
        let stamp = self.tools.stamp();
        if stamp.is_some_and(|(_, written)| written.elapsed().is_ok_and(|age| age < SETTLING)) {
            return Err(self.busy());
        }
        Ok(Snapshot { program: self.program()?, stamp })
    }

    /// What the game would run. However large, a file that is not packed is a stub if the backup is packed.
    pub fn program(&self) -> io::Result<Program> {
        let program = self.tools.program();
        let backup = self.tools.backup();
        Ok(match self.identify(&program)? {
            Program::Original if !is_packed(&program)? && self.is_whole(&backup)? && is_packed(&backup)? => {
                Program::Other
            }
            identified => identified,
        })
    }

    /// The yt-dlp that the wrapper should fall back on.
    pub fn original(&self) -> io::Result<Option<PathBuf>> {
        let backup = self.tools.backup();
        let program = self.tools.program();
        if self.is_pinned() && !is_read_only(&program) && self.is_whole(&backup)? {
            return Ok(Some(backup));
        }
        let mut whole = Vec::new();
        for path in [program.clone(), backup, program.with_added_extension("bkp")] {
            if self.is_whole(&path)? {
                if is_packed(&path)? {
                    return Ok(Some(path));
                }
                whole.push(path);
            }
        }
        // With nothing else to go by, what stands before another tool's backup is that tool's stub.
        let is_stub = !self.owns_backup && whole.len() > 1 && whole[0] == program;
        Ok(whole.into_iter().nth(usize::from(is_stub)))
    }

    /// Makes `original` the backup, and puts the wrapper in the place of what was seen.
    pub fn swap_in(&self, seen: &Snapshot, original: &Path) -> io::Result<()> {
        let program = self.tools.program();
        let backup = self.tools.backup();
        self.check_still(seen)?;
        self.keep(&program, original)?;
        self.keep(&backup, original)?;
        let stage = |to: &Path, from: &Path| (!same_bytes(to, from)).then(|| Staged::copy(to, from)).transpose();
        let new_backup = stage(&backup, original)?;
        let new_program = stage(&program, &self.spare)?;
        self.check_still(seen)?;
        let pins = is_read_only(original) && (original == program || self.owns_backup);
        if let Some(new_backup) = new_backup {
            new_backup.commit()?;
        }
        set_read_only(&backup, pins)?;
        new_program.map_or(Ok(()), Staged::commit)
    }

    /// Undoes every change. Returns false if there was no original to put back.
    pub fn restore(&self, seen: &Snapshot) -> io::Result<bool> {
        let program = self.tools.program();
        let backup = self.tools.backup();
        let original = self.original()?;
        if let Some(original) = &original {
            self.keep(&program, original)?;
            self.keep(&backup, original)?;
        }
        self.check_still(seen)?;
        // Before the original returns, for after that nothing may show that this folder was changed.
        self.remove_leftovers()?;
        match &original {
            Some(path) if *path == backup => staged::rename(path, &program)?,
            Some(path) if *path == program => staged::remove(&backup)?,
            Some(path) => Staged::copy(&program, path)?.commit()?,
            // A wrapper with nothing behind it would break every video.
            None if seen.program == Program::Wrapper => staged::remove(&program)?,
            None => {}
        }
        Ok(original.is_some())
    }

    pub fn is_whole(&self, path: &Path) -> io::Result<bool> {
        Ok(self.identify(path)? == Program::Original)
    }

    /// Users make a build read-only to keep the game from replacing it, and its backup stays so.
    pub fn is_pinned(&self) -> bool {
        self.owns_backup && is_read_only(&self.tools.backup())
    }

    fn identify(&self, path: &Path) -> io::Result<Program> {
        Program::at(path, &self.spare)
    }

    fn keep(&self, path: &Path, original: &Path) -> io::Result<()> {
        let is_worth_keeping = path != original
            && matches!(self.identify(path)?, Program::Original | Program::Other)
            && !same_bytes(path, original);
        if is_worth_keeping { self.kept.add(path) } else { Ok(()) }
    }

    fn remove_leftovers(&self) -> io::Result<()> {
        let notes = [PIPE_FILE, PORT_FILE].map(|name| self.tools.path().join(name));
        notes.iter().try_for_each(|note| staged::remove(note))?;
        for path in notes.into_iter().chain([self.tools.program(), self.tools.backup()]) {
            staged::remove(&staging_path(&path))?;
        }
        // Resonite copies its program before each update, and puts the copy back after one that fails.
        let games_copy = self.tools.program().with_added_extension("backup");
        if self.identify(&games_copy)? == Program::Wrapper {
            staged::remove(&games_copy)?;
        }
        Ok(())
    }

    /// Swapping a file that VRChat has open has crashed it.
    fn check_still(&self, seen: &Snapshot) -> io::Result<()> {
        if is_open(&self.tools.program()) || self.tools.stamp() != seen.stamp { Err(self.busy()) } else { Ok(()) }
    }

    fn busy(&self) -> io::Error {
        let game = self.tools.game().name();
        io::Error::new(io::ErrorKind::ResourceBusy, format!("its yt-dlp is in use; close {game} and try again"))
    }
}
