//! Turns config into a watchdog or a node. Composing checks everything and starts nothing.
//!
//! A *process* holds what lasts, such as caches and the gateway. A *stack* is what one config makes of the layers,
//! rules and routes around those, and a reload replaces it.

mod builtin;
mod companions;
mod config;
mod identity;
mod node;
mod process;
mod setup;
mod upstream;
mod watchdog;

pub use config::Config;
pub(crate) use config::NodeConfig;
pub(crate) use identity::random_hex;
pub use node::{NodeStack, RunningNode};
pub use setup::Setup;
pub use watchdog::{RunningWatchdog, WatchdogStack};
