//! The node's role: admitting watchdogs, and answering them.

pub(crate) mod access;
mod clients;
mod handshake;
pub(crate) mod limits;
mod link;
mod server;
mod state;

pub use access::Access;
pub use limits::Limits;
pub use server::Node;
pub use state::Parts;
