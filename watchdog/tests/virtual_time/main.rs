//! The real watchdog and node stacks, in one process and on a virtual clock.

mod caching;
mod extensions;
mod failover;
mod frames;
mod handshake;
mod harness;
mod node;
mod simulation;
