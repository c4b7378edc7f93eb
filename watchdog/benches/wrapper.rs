//! Times the wrapper as a process.

fn main() {}
