//! The cache's folder. Everything here blocks.
//!
//! An entry is one file, named by its key, that ends in a CRC-32 of the key and the bytes. There is no index: the
//! folder itself says what is held and, by the times of its files, what was used last. So a kill loses nothing but
//! the files being written, and several processes can share the folder.

use super::blob::Blob;
use super::key::Key;
use super::page_cache::{self, PageCache};
use crc32fast::Hasher;
use meshdog_core::anyhow::Context;
use meshdog_core::{Usage, files};
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};
use tempfile::NamedTempFile;

const ENTRY_SUFFIX: &str = ".media";
const DRAFT_SUFFIX: &str = ".media-draft";
const CHECKSUM_BYTES: usize = 4;
/// A draft that has not grown for this long was left by a killed process.
const ABANDONED_AFTER: Duration = Duration::from_mins(2);
/// The least that a file takes on disk.
const BLOCK_BYTES: u64 = 4096;
/// The folder is trimmed each time that this part of its capacity has been written, to leave two such parts free.
const TRIMS_PER_FILL: u64 = 16;

pub struct Disk {
    pub folder: PathBuf,
    pub capacity: u64,
    written_since_trim: AtomicU64,
    page_cache: Option<PageCache>,
}

/// An entry that is being written. Dropping it removes its file.
pub struct Draft {
    key: Key,
    file: NamedTempFile,
    checksum: Hasher,
    size: usize,
}

struct Entry {
    used: SystemTime,
    size: u64,
    path: PathBuf,
}

impl Disk {
    pub fn new(folder: PathBuf, capacity: u64) -> Self {
        // The first write trims what earlier runs left.
        Self { folder, capacity, written_since_trim: AtomicU64::new(capacity / TRIMS_PER_FILL), page_cache: None }
    }

    /// The same folder for players who share little, so that only its latest entries need stay in memory.
    pub fn sparing_memory(self) -> Self {
        Self { page_cache: Some(PageCache::default()), ..self }
    }

    /// The entry, if it is there and whole.
    pub fn open(&self, key: Key) -> Option<Blob> {
        let mut file = File::options().read(true).write(true).open(self.path(key)).ok()?;
        let size = verify(&mut file, key).ok()?;
        // If this fails, the entry is only evicted sooner.
        let _ = file.set_modified(SystemTime::now());
        if let Some(page_cache) = &self.page_cache {
            page_cache.add(self.path(key), (size as u64).max(BLOCK_BYTES));
        }
        Some(Blob::of_file(file, size))
    }

    pub fn draft(&self, key: Key) -> io::Result<Draft> {
        let create = || tempfile::Builder::new().suffix(DRAFT_SUFFIX).tempfile_in(&self.folder);
        let file = create().or_else(|_| self.create_folder().and_then(|()| create()))?;
        Ok(Draft { key, file, checksum: checksum_of(key), size: 0 })
    }

    pub fn commit(&self, draft: Draft) -> io::Result<Blob> {
        let Draft { key, mut file, checksum, size } = draft;
        file.write_all(&checksum.finalize().to_be_bytes())?;
        // Windows may refuse to replace an entry that is being read. The open draft serves as well.
        let file = file.persist(self.path(key)).unwrap_or_else(|refused| refused.file.into_file());
        let step = self.capacity / TRIMS_PER_FILL;
        let taken = (size as u64).max(BLOCK_BYTES);
        if let Some(page_cache) = &self.page_cache {
            page_cache::release(&file);
            page_cache.add(self.path(key), taken);
        }
        if self.written_since_trim.fetch_add(taken, Relaxed) + taken >= step {
            self.written_since_trim.store(0, Relaxed);
            self.trim(|_| self.capacity - 2 * step);
        }
        Ok(Blob::of_file(file, size))
    }

    /// Removes the entries that were used longest ago, down to the size that `target` gives for the size held.
    pub fn trim(&self, target: impl FnOnce(u64) -> u64) {
        let mut entries = self.entries();
        entries.sort_unstable_by_key(|entry| entry.used);
        let mut held = entries.iter().map(|entry| entry.size).sum();
        let target = target(held);
        for entry in entries {
            if held <= target {
                break;
            }
            // Another process may have removed it first.
            let _ = fs::remove_file(entry.path);
            held -= entry.size;
        }
    }

    pub fn clear(&self) -> meshdog_core::Result<()> {
        self.entries().into_iter().try_for_each(|Entry { path, .. }| {
            files::remove(&path).with_context(|| format!("cannot remove {}", path.display()))
        })
    }

    pub fn usage(&self) -> Usage {
        let entries = self.entries();
        let bytes = entries.iter().map(|entry| entry.size).sum();
        Usage { entries: entries.len() as u64, bytes: Some(bytes), place: self.folder.display().to_string() }
    }

    /// Lists the entries and removes abandoned drafts. Any other file is the user's.
    fn entries(&self) -> Vec<Entry> {
        let entry = |found: fs::DirEntry| {
            let name = found.file_name().into_string().ok()?;
            let metadata = found.metadata().ok()?;
            let used = metadata.modified().ok()?;
            if name.ends_with(DRAFT_SUFFIX) && used.elapsed().is_ok_and(|age| age > ABANDONED_AFTER) {
                let _ = fs::remove_file(found.path());
            }
            hex::decode_to_slice(name.strip_suffix(ENTRY_SUFFIX)?, &mut [0; size_of::<Key>()]).ok()?;
            Some(Entry { used, size: metadata.len().max(BLOCK_BYTES), path: found.path() })
        };
        fs::read_dir(&self.folder).into_iter().flatten().flatten().filter_map(entry).collect()
    }

    fn create_folder(&self) -> io::Result<()> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.folder)
    }

    fn path(&self, key: Key) -> PathBuf {
        self.folder.join(hex::encode(key) + ENTRY_SUFFIX)
    }
}

impl Draft {
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.checksum.update(bytes);
        self.size += bytes.len();
        self.file.write_all(bytes)
    }

    /// Its bytes, in a file that has no name and ends with its last reader.
    pub fn into_blob(self) -> Blob {
        Blob::of_file(self.file.into_file(), self.size)
    }
}

fn checksum_of(key: Key) -> Hasher {
    let mut checksum = Hasher::new();
    checksum.update(key.as_ref());
    checksum
}

/// The size of the entry's bytes. Files are not synced, so a power cut can leave one with holes.
fn verify(file: &mut File, key: Key) -> io::Result<usize> {
    let size = usize::try_from(file.metadata()?.len()).ok().and_then(|size| size.checked_sub(CHECKSUM_BYTES));
    let size = size.ok_or(io::ErrorKind::InvalidData)?;
    let mut checksum = checksum_of(key);
    let mut buffer = [0; 32 << 10];
    for start in (0..size).step_by(buffer.len()) {
        let count = buffer.len().min(size - start);
        file.read_exact(&mut buffer[..count])?;
        checksum.update(&buffer[..count]);
    }
    let mut stored = [0; CHECKSUM_BYTES];
    file.read_exact(&mut stored)?;
    if stored == checksum.finalize().to_be_bytes() { Ok(size) } else { Err(io::ErrorKind::InvalidData.into()) }
}
