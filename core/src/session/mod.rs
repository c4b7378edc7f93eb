//! Both roles of the mesh protocol, over any link.

pub(crate) mod dialect;
pub mod node;
pub mod watchdog;
mod wire;

pub use crate::extension::Broadcast;
pub use dialect::Dialect;
