//! Decompressing, with a cap.

use super::terms::{Direction, TAIL};
use crate::protocol::MAX_MESSAGE_BYTES;
use crate::transport::BadFrame;
use anyhow::{Context, Result, ensure};
use flate2::{Decompress, FlushDecompress, Status};
use std::cell::RefCell;

const WINDOW_BYTES: usize = 1 << 15;
/// Each costs a copy of the window.
const FINAL_BLOCKS_PER_MESSAGE: usize = 16;

thread_local! {
    /// For every link whose peer starts each message afresh.
    static SHARED: RefCell<Stream> = RefCell::default();
}

pub struct Inflater {
    peer_resets: bool,
    own: Option<Stream>,
}

impl Inflater {
    pub fn new(terms: Direction) -> Self {
        Self { peer_resets: terms.resets, own: None }
    }

    pub fn inflate(&mut self, packed: &[u8]) -> Result<Vec<u8>> {
        if !self.peer_resets {
            return self.own.get_or_insert_default().inflate(packed);
        }
        SHARED.with_borrow_mut(|stream| {
            stream.context.reset(false);
            stream.history = None;
            stream.inflate(packed)
        })
    }
}

struct Stream {
    context: Decompress,
    /// A block marked final ends zlib's stream but not the link's window. zlib does not give its window back,
    /// so from a peer's first such block on we keep a copy.
    history: Option<Vec<u8>>,
}

impl Default for Stream {
    fn default() -> Self {
        Self { context: Decompress::new(false), history: None }
    }
}

impl Stream {
    fn inflate(&mut self, mut packed: &[u8]) -> Result<Vec<u8>> {
        let mut plain = Vec::with_capacity((2 * packed.len() + 512).min(MAX_MESSAGE_BYTES));
        let mut remembered = 0;
        for _ in 0..=FINAL_BLOCKS_PER_MESSAGE {
            let ended = self.feed(&mut packed, &mut plain)? || self.feed(&mut &TAIL[..], &mut plain)?;
            if ended || self.history.is_some() {
                let history = self.history.get_or_insert_default();
                history.extend(&plain[remembered.max(plain.len().saturating_sub(WINDOW_BYTES))..]);
                history.drain(..history.len().saturating_sub(WINDOW_BYTES));
                remembered = plain.len();
                if ended {
                    self.context.reset(false);
                    self.context.set_dictionary(history)?;
                }
            }
            if packed.is_empty() {
                return Ok(plain);
            }
        }
        anyhow::bail!("a compressed message has more than {FINAL_BLOCKS_PER_MESSAGE} final blocks")
    }

    /// Inflates `input` to its end or, returning true, to the end of a final block.
    fn feed(&mut self, input: &mut &[u8], plain: &mut Vec<u8>) -> Result<bool> {
        loop {
            if plain.len() == plain.capacity() {
                plain.reserve_exact((3 * plain.len()).min(MAX_MESSAGE_BYTES + 1 - plain.len()));
            }
            let before = (self.context.total_in(), plain.len());
            let status = self.context.decompress_vec(input, plain, FlushDecompress::Sync);
            let status = status.context("a compressed message is damaged")?;
            *input = &input[(self.context.total_in() - before.0) as usize..];
            ensure!(plain.len() <= MAX_MESSAGE_BYTES, BadFrame::TooLarge);
            if status == Status::StreamEnd || input.is_empty() && plain.len() < plain.capacity() {
                return Ok(status == Status::StreamEnd);
            }
            ensure!(before != (self.context.total_in(), plain.len()), "a compressed message is damaged");
        }
    }
}
