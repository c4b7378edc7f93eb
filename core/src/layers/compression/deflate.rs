//! Compressing, on contexts that links borrow.

use super::terms::{Direction, TAIL};
use crate::protocol::MAX_MESSAGE_BYTES;
use crate::sync::lock;
use anyhow::Result;
use flate2::{Compress, Compression, FlushCompress};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

const POOL_SIZE: usize = 32;

/// The contexts of the links that sent last.
///
/// A context is about 400 KiB, too much for every idle link to keep. A sender may forget its history at any time
/// without telling its peer, so a busy link keeps its context and an idle one's goes to the next that needs it.
pub struct Pool {
    level: Compression,
    next_owner: AtomicU64,
    oldest_first: Mutex<VecDeque<Lease>>,
}

struct Lease {
    owner: u64,
    window_bits: u8,
    context: Compress,
}

impl Pool {
    pub fn new(level: u32) -> Self {
        Self { level: Compression::new(level), next_owner: 0.into(), oldest_first: Mutex::default() }
    }

    fn take(&self, owner: u64, window_bits: u8) -> Lease {
        let mut leases = lock(&self.oldest_first);
        let own = leases.iter().rposition(|lease| lease.owner == owner);
        let found = own.or((leases.len() >= POOL_SIZE).then_some(0)).and_then(|index| leases.remove(index));
        drop(leases);
        found.filter(|lease| lease.window_bits == window_bits).unwrap_or_else(|| Lease {
            owner,
            window_bits,
            context: Compress::new_with_window_bits(self.level, false, window_bits),
        })
    }
}

pub struct Deflater {
    pool: Arc<Pool>,
    owner: u64,
    terms: Direction,
}

impl Deflater {
    pub fn new(pool: Arc<Pool>, terms: Direction) -> Self {
        Self { owner: pool.next_owner.fetch_add(1, Relaxed), pool, terms }
    }

    /// The compressed payload, or `None` if the message is to go as it is.
    pub fn deflate(&mut self, plain: &[u8]) -> Result<Option<Vec<u8>>> {
        let window_bits = self.terms.max_window_bits.unwrap_or(15);
        // zlib has no 8-bit window, and writes nothing for a flush that follows a flush.
        if window_bits == 8 || plain.is_empty() {
            return Ok(None);
        }
        let Lease { owner, mut context, .. } = self.pool.take(self.owner, window_bits);
        if context.total_in() > 0 && (owner != self.owner || self.terms.resets) {
            context.reset();
        }
        let start = context.total_in();
        let mut packed = Vec::new();
        while packed.len() == packed.capacity() {
            packed.reserve(plain.len() + 64);
            context.compress_vec(&plain[(context.total_in() - start) as usize..], &mut packed, FlushCompress::Sync)?;
        }
        packed.truncate(packed.len().saturating_sub(TAIL.len()));
        if packed.len() > MAX_MESSAGE_BYTES {
            // The peer will not see this in its window, so the context is dropped with it.
            return Ok(None);
        }
        lock(&self.pool.oldest_first).push_back(Lease { owner: self.owner, window_bits, context });
        Ok(Some(packed))
    }
}

impl Drop for Deflater {
    fn drop(&mut self) {
        lock(&self.pool.oldest_first).retain(|lease| lease.owner != self.owner);
    }
}
