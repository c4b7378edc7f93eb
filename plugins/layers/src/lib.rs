//! The deadline, cache, coalesce and retry layers for meshdog.
