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
    registry.cache("memory", "Forgets the least recently used, and everything at exit", |options: MemoryOptions, _| {
        Ok(MemoryCache::new(bytes(options.max_mib)))
    });
    registry.cache(
        "file",
        "A memory cache that is saved in the background, atomically",
        |options: FileOptions, spec| Ok(FileCache::open(spec, bytes(options.max_mib))),
    );
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct MemoryOptions {
    #[serde(default = "mib::<32>")]
    max_mib: NonZeroU16,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct FileOptions {
    #[serde(default = "mib::<1>")]
    max_mib: NonZeroU16,
}

fn mib<const N: u16>() -> NonZeroU16 {
    const { NonZeroU16::new(N).unwrap() }
}

fn bytes(mib: NonZeroU16) -> usize {
    usize::from(mib.get()).saturating_mul(1 << 20)
}
