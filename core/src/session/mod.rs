//! Both roles of the mesh protocol, over any link.

mod dialect;
pub mod node;
mod watchdog;
mod wire;

use crate::throttle::Throttle;
pub use dialect::Dialect;
pub(crate) use watchdog::Renegotiate;
pub use watchdog::{Dialler, Heartbeat, OpenSession, Upstream};
pub(crate) use wire::Meter;
