//! Copies of the programs that an install would otherwise have written over.

use super::staged::Staged;
use sha2::{Digest, Sha256};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

/// A folder that meshdog adds to and never deletes from. Each file is named for its content, so it is there once.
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
        fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
    }

    pub(super) fn add(&self, program: &Path) -> io::Result<()> {
        let name = program.file_name().unwrap_or_default().display();
        let copy = self.0.join(format!("{}-{name}", hex::encode(&digest(program)?[..12])));
        if !copy.exists() {
            fs::create_dir_all(&self.0)?;
            Staged::copy(&copy, program)?.commit()?;
        }
        Ok(())
    }
}

fn digest(path: &Path) -> io::Result<[u8; 32]> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path)?);
    let mut hasher = Sha256::new();
    while let chunk @ [_, ..] = file.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        file.consume(length);
    }
    Ok(hasher.finalize().into())
}
