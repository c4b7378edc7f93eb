//! Reading a file of which only parts have been fetched. A parser stops at the first bytes that it lacks, and is run
//! again from its start once they have come, so it needs no state of its own.

use crate::error::{Error, Result, TRUNCATED, ensure};
use crate::limits::{MAX_HEAD_BYTES, MAX_INDEX_READS};
use std::ops::Range;

/// Why a parser did not finish.
pub(crate) enum Stop {
    Lacks(Range<u64>),
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

#[derive(Debug)]
pub(crate) struct Partial {
    /// Each with its position.
    parts: Vec<(u64, Vec<u8>)>,
    /// Nothing is read from here on.
    pub end: u64,
    pub wanted: Range<u64>,
    read_ahead: u64,
    reads: usize,
}

impl Partial {
    pub fn new(within: Range<u64>, read_ahead: u64) -> Self {
        let wanted = within.start..within.end.min(within.start.saturating_add(read_ahead));
        Self { parts: Vec::new(), end: within.end, wanted, read_ahead, reads: 0 }
    }

    pub fn get(&self, range: Range<u64>) -> Result<&[u8], Stop> {
        ensure(range.start <= range.end && range.end <= self.end, TRUNCATED)?;
        let mut lacking = range.start;
        for (position, part) in self.parts.iter().filter(|(position, _)| *position <= range.start) {
            let end = position + part.len() as u64;
            if range.end <= end {
                return Ok(&part[(range.start - position) as usize..(range.end - position) as usize]);
            }
            lacking = lacking.max(end);
        }
        Err(Stop::Lacks(lacking..range.end))
    }

    /// Up to `count` bytes, which are fewer only at the end.
    pub fn peek(&self, position: u64, count: u64) -> Result<&[u8], Stop> {
        self.get(position..self.end.min(position.saturating_add(count)))
    }

    /// Takes the wanted bytes and runs the parser. `None` means that more are wanted.
    pub fn feed<T>(&mut self, bytes: &[u8], parse: impl FnOnce(&Self) -> Result<T, Stop>) -> Result<Option<T>> {
        ensure(!bytes.is_empty(), TRUNCATED)?;
        self.keep(&bytes[..bytes.len().min((self.wanted.end - self.wanted.start) as usize)]);
        match parse(self) {
            Ok(parsed) => Ok(Some(parsed)),
            Err(Stop::Failed(error)) => Err(error),
            Err(Stop::Lacks(range)) => self.want(range).map(|()| None),
        }
    }

    fn keep(&mut self, bytes: &[u8]) {
        self.reads += 1;
        let start = self.wanted.start;
        match self.parts.iter_mut().find(|(position, part)| position + part.len() as u64 == start) {
            Some((_, part)) => part.extend_from_slice(bytes),
            None => self.parts.push((start, bytes.to_vec())),
        }
    }

    fn want(&mut self, range: Range<u64>) -> Result<()> {
        ensure(self.reads < MAX_INDEX_READS, Error::TooLarge("the reads for an index"))?;
        let held: usize = self.parts.iter().map(|(_, part)| part.len()).sum();
        let room = MAX_HEAD_BYTES.saturating_sub(held) as u64;
        let size = range.end - range.start;
        ensure(size <= room, Error::TooLarge("the size of an index"))?;
        self.wanted = range.start..self.end.min(range.start.saturating_add(room.min(size + self.read_ahead)));
        Ok(())
    }
}
