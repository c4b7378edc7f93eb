//! The node's role: admitting watchdogs, and answering them.

pub(crate) mod access;
mod clients;
mod handshake;
pub(crate) mod limits;
mod link;
mod server;
mod state;
mod tokens;

pub use access::Access;
pub use limits::Limits;
pub use server::Node;
pub use state::Parts;
pub use tokens::{Grant, check_member_name};
