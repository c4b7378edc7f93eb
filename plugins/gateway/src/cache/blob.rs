//! Bytes that are ready to be read, in a file or in memory.

use crate::fault::{Fault, Result};
use bytes::Bytes;
use meshdog_core::lock;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Arc, Mutex};
use tokio::task::spawn_blocking;

/// An open file stays readable after it has been evicted.
#[derive(Clone, Debug)]
pub enum Blob {
    Memory(Bytes),
    File { file: Arc<Mutex<File>>, size: usize },
}

impl Blob {
    /// The first `size` bytes of `file`.
    pub fn of_file(file: File, size: usize) -> Self {
        Self::File { file: Arc::new(Mutex::new(file)), size }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Memory(bytes) => bytes.len(),
            Self::File { size, .. } => *size,
        }
    }

    pub async fn read_all(&self) -> Result<Bytes> {
        self.read(0..self.size()).await
    }

    pub async fn read(&self, range: Range<usize>) -> Result<Bytes> {
        if range.start > range.end || range.end > self.size() {
            return Err(Fault::unusable("a fragment is shorter than its index says"));
        }
        let file = match self {
            Self::Memory(bytes) => return Ok(bytes.slice(range)),
            Self::File { file, .. } => file.clone(),
        };
        // Allocated here, since the allocator would keep a large block for each thread of the blocking pool.
        let mut bytes = Vec::with_capacity(range.len());
        let read = move || {
            let mut file = lock(&file);
            file.seek(SeekFrom::Start(range.start as u64))?;
            let count = (&*file).take(range.len() as u64).read_to_end(&mut bytes)?;
            if count == range.len() { Ok(bytes.into()) } else { Err(io::Error::from(io::ErrorKind::UnexpectedEof)) }
        };
        spawn_blocking(read).await?.map_err(|error| Fault::Unusable(format!("cannot read the cache: {error}")))
    }
}
