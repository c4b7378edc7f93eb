//! Reads what is added to the newest log in a folder.

use meshdog_wrapper::vrchat::log::{files, newest};
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

/// The longest URL that is looked for in a log.
pub const LONGEST_URL: usize = 16 << 10;
/// The rest of a longer line is skipped.
const LONGEST_LINE: usize = LONGEST_URL + 256;
/// The most that one call reads, so that a world that floods the log cannot hold it for ever.
const MOST_AT_ONCE: u64 = 16 << 20;

pub struct Tail {
    folder: PathBuf,
    known: HashSet<PathBuf>,
    current: Option<PathBuf>,
    offset: u64,
    /// The start of a line whose end has not been written.
    partial: Vec<u8>,
}

impl Tail {
    pub fn at_end(folder: &Path) -> Self {
        let known = HashSet::from_iter(files(folder));
        let current = newest(known.iter().cloned());
        let offset = current.as_ref().and_then(|it| fs::metadata(it).ok()).map_or(0, |it| it.len());
        Self { folder: folder.into(), known, current, offset, partial: Vec::new() }
    }

    /// Passes on each line that has been finished since the last call. A new log is read from its start.
    pub fn read(&mut self, mut on_line: impl FnMut(&str)) -> io::Result<()> {
        let present = HashSet::from_iter(files(&self.folder));
        if let Some(new) = newest(present.difference(&self.known).cloned()) {
            self.current = Some(new);
            self.rewind();
        }
        self.known = present;
        let Some(path) = &self.current else { return Ok(()) };
        let mut file = File::open(path)?;
        if file.metadata()?.len() < self.offset {
            self.rewind();
        }
        file.seek(SeekFrom::Start(self.offset))?;
        let mut added = BufReader::new(file.take(MOST_AT_ONCE));
        while let chunk @ [_, ..] = added.fill_buf()? {
            for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
                self.partial.extend(piece);
                self.partial.truncate(LONGEST_LINE);
                if piece.ends_with(b"\n") {
                    on_line(&String::from_utf8_lossy(&self.partial));
                    self.partial.clear();
                }
            }
            let length = chunk.len();
            added.consume(length);
            self.offset += length as u64;
        }
        Ok(())
    }

    fn rewind(&mut self) {
        self.offset = 0;
        self.partial.clear();
    }
}
