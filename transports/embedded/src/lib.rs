//! The in-process transport for meshdog.
