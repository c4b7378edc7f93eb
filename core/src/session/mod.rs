//! Both roles of the mesh protocol, over any link.

mod dialect;
pub mod node;
mod throttle;
mod watchdog;
mod wire;

pub use dialect::Dialect;
pub use throttle::Throttle;
pub(crate) use watchdog::Renegotiate;
pub use watchdog::{Dialler, Heartbeat, OpenSession, Upstream};
pub(crate) use wire::Meter;
