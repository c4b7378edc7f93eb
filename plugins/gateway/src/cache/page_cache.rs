//! Bounds the system's memory that the cache's files take. Everything here blocks.
//!
//! Linux keeps each file that is written or read in memory, until something else needs the room. A player reads a piece
//! once, so that would only crowd out the game's files, and providing new pages nearly doubles the cost of serving.

use meshdog_core::lock;
use std::collections::VecDeque;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Mutex;

/// Enough for what is read ahead of a few players, and for a disk to have written it.
const CAPACITY: u64 = 32 << 20;

/// The files that were used last, each with its size.
#[derive(Default)]
pub struct PageCache(Mutex<VecDeque<(PathBuf, u64)>>);

impl PageCache {
    /// Notes a file that is in memory now, and releases those that it displaces.
    pub fn add(&self, path: PathBuf, size: u64) {
        let mut files = lock(&self.0);
        files.push_front((path, size));
        let mut held = 0;
        let fits = |(_, size): &&(PathBuf, u64)| {
            held += size;
            held <= CAPACITY
        };
        let kept = files.iter().take_while(fits).count().max(1);
        let displaced = files.split_off(kept);
        drop(files);
        displaced.iter().flat_map(|(path, _)| File::open(path)).for_each(|file| release(&file));
    }
}

/// Drops the pages of `file` that are on disk, and begins to write the others, which a later call can then drop.
#[cfg(target_os = "linux")]
pub fn release(file: &File) {
    let _ = rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed);
}

#[cfg(not(target_os = "linux"))]
pub fn release(_: &File) {}
