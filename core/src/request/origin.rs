//! Who made a request.

use crate::extension::Outbox;
use crate::hosts::network_of;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

/// Where a request came from.
#[derive(Debug)]
pub struct Origin {
    /// The client's address, as trusted proxies report it. `None` means this machine.
    pub address: Option<IpAddr>,
    /// The name on the client's token.
    pub member: Option<Arc<str>>,
    /// Sends messages to the client, ahead of the answer.
    pub outbox: Outbox,
}

/// Whom a node's limits count something against.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Client {
    Member(Arc<str>),
    Network(IpAddr),
}

impl Client {
    /// `None` is this machine, which has no limits of its own.
    pub fn of(member: Option<&Arc<str>>, address: Option<IpAddr>) -> Option<Self> {
        member.cloned().map(Self::Member).or(address.map(network_of).map(Self::Network))
    }
}

impl fmt::Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Member(name) => name.fmt(f),
            Self::Network(address) => address.fmt(f),
        }
    }
}
