//! The memory and file caches for meshdog.
