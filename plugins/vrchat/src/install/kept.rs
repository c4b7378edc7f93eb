//! Copies of the programs that an install would otherwise have written over.

use super::program::same_bytes;
use super::staged::{Staged, is_staged};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// A folder that meshdog adds to and never deletes from. Each program is in it once.
#[derive(Clone, Debug)]
pub struct KeptPrograms(PathBuf);

impl KeptPrograms {
    /// The folder in a watchdog's data folder.
    pub fn new(data_dir: &Path) -> Self {
        Self(data_dir.join("kept-programs"))
    }

    /// The folder, which exists once it has something in it.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The copies.
    pub fn files(&self) -> BTreeSet<PathBuf> {
        let paths = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        paths.filter(|path| !is_staged(path)).collect()
    }

    pub(super) fn add(&self, program: &Path) -> io::Result<()> {
        let copies = self.files();
        if copies.iter().any(|copy| same_bytes(copy, program)) {
            return Ok(());
        }
        let name = program.file_name().unwrap_or_default().display();
        let mut numbered = (copies.len() + 1..).map(|number| self.0.join(format!("{number}-{name}")));
        let copy = numbered.find(|copy| !copies.contains(copy)).ok_or(io::ErrorKind::AlreadyExists)?;
        fs::create_dir_all(&self.0)?;
        Staged::copy(&copy, program)?.commit()
    }
}
