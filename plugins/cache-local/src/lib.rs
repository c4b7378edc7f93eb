//! The memory and file caches for meshdog.

mod file;
mod formats;
mod memory;

pub use file::FileCache;
pub use memory::MemoryCache;

use meshdog_core::Registry;
use serde::{Deserialize, Serialize};
use std::num::NonZeroU16;

/// Registers the caches `memory` and `file`.
pub fn register(registry: &mut Registry) {
    registry.cache(
        "memory",
        "Forgets the least recently used, and everything at exit",
        |size: Size<32>, _| Ok(MemoryCache::new(size.bytes())),
    );
    registry.cache(
        "file",
        "A memory cache that is saved in the background, atomically",
        |size: Size<2>, shelf| Ok(FileCache::open(shelf, size.bytes())),
    );
}

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Size<const DEFAULT: u16> {
    max_mib: NonZeroU16,
}

impl<const DEFAULT: u16> Default for Size<DEFAULT> {
    fn default() -> Self {
        Self { max_mib: const { NonZeroU16::new(DEFAULT).unwrap() } }
    }
}

impl<const DEFAULT: u16> Size<DEFAULT> {
    fn bytes(&self) -> usize {
        usize::from(self.max_mib.get()).saturating_mul(1 << 20)
    }
}
