//! The watchdog's role: dialling nodes, and asking them.

pub(crate) mod dialler;
mod driver;
pub(crate) mod handshake;
mod in_flight;
mod liveness;
pub(crate) mod requests;
mod upstream;

pub use dialler::Dialler;
pub use liveness::Heartbeat;
pub use requests::OpenSession;
pub use upstream::Upstream;
