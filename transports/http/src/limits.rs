//! How much a server's peers may cost it.

use meshdog_core::hosts::network_of;
use meshdog_core::lock;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// The longest head: a request's or a response's first line and headers.
pub const MAX_HEAD_BYTES: usize = 32 << 10;
/// The most headers in a head.
pub const MAX_HEADERS: usize = 128;

/// A server's limits.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Open connections. See [`ConnectionLimit`] for how they are shared.
    pub connections: usize,
    /// The time for a TLS handshake, and for each request's head. So it also ends an idle connection.
    pub head_timeout: Duration,
    /// How long a peer may leave a response unread.
    pub write_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { connections: 4096, head_timeout: Duration::from_secs(10), write_timeout: Duration::from_mins(1) }
    }
}

/// Admits a client's connection only while that client holds fewer than are free.
///
/// So no client can take more than half, and yet a reverse proxy, which looks like one client, needs no setting.
#[derive(Clone)]
pub struct ConnectionLimit(Arc<Mutex<Usage>>);

struct Usage {
    free: usize,
    held: HashMap<IpAddr, usize>,
}

/// Counts one connection until it is dropped.
pub struct ConnectionPermit {
    limit: ConnectionLimit,
    client: IpAddr,
}

impl ConnectionLimit {
    /// A limit of `connections` in all.
    pub fn new(connections: usize) -> Self {
        Self(Arc::new(Mutex::new(Usage { free: connections, held: HashMap::new() })))
    }

    /// A permit for one more connection from `peer`, if there is room.
    pub fn admit(&self, peer: IpAddr) -> Option<ConnectionPermit> {
        let client = network_of(peer);
        let mut usage = lock(&self.0);
        let held = usage.held.get(&client).copied().unwrap_or(0);
        if held >= usage.free {
            return None;
        }
        usage.free -= 1;
        usage.held.insert(client, held + 1);
        Some(ConnectionPermit { limit: self.clone(), client })
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        let mut usage = lock(&self.limit.0);
        usage.free += 1;
        if let Entry::Occupied(mut held) = usage.held.entry(self.client) {
            *held.get_mut() -= 1;
            if *held.get() == 0 {
                held.remove();
            }
        }
    }
}
