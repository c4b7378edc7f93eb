//! The real watchdog and node stacks, in one process and on a virtual clock.

mod actions;
mod caching;
mod engines;
mod extensions;
mod failover;
mod frames;
mod handshake;
mod harness;
mod node;
mod reload;
mod rules;
mod simulation;
