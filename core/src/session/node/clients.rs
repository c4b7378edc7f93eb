//! How much each client, and all of them together, may ask of a node.

use crate::config::Span;
use crate::{Refused, Throttle, lock};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit as Permit, Semaphore};
use tokio::time::Instant;

const MINUTE: Duration = Duration::from_mins(1);
/// A request takes one more place in flight for each of these that it holds.
const BYTES_PER_PLACE: usize = 16 << 10;
/// How many connections over the limit may wait to be told so. The rest are closed unanswered.
const REFUSALS: usize = 64;

/// A node's limits. A client is one IPv4 address or IPv6 /64. A node that serves only its own machine applies no
/// rate and no `_per_client` limit to it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Open connections.
    pub connections: NonZeroU32,
    /// Open connections of one client.
    pub connections_per_client: NonZeroU32,
    /// Unanswered requests.
    pub in_flight: NonZeroU32,
    /// Unanswered requests of one client.
    pub in_flight_per_client: NonZeroU32,
    /// Requests a minute.
    pub resolves_per_minute: NonZeroU32,
    /// Requests a minute from one client.
    pub resolves_per_minute_per_client: NonZeroU32,
    /// Jobs that wait for each engine.
    pub queue: NonZeroU32,
    /// From a connection's start to its welcome.
    pub handshake: Span,
    /// How long a link may be silent, or leave our frames unread.
    pub idle: Span,
}

impl Default for Limits {
    fn default() -> Self {
        let count = |count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN);
        Self {
            connections: count(16_384),
            connections_per_client: count(128),
            in_flight: count(4096),
            in_flight_per_client: count(64),
            resolves_per_minute: count(6_000_000),
            resolves_per_minute_per_client: count(300),
            queue: count(1024),
            handshake: Span::secs(10),
            idle: Span::secs(180),
        }
    }
}

/// One client's share of the node.
#[derive(Debug)]
pub struct Client {
    /// `None` for this machine.
    allowance: Option<Allowance>,
    /// One for each engine. A job holds it while it waits, so a client has one place in each engine's queue.
    pub(super) lanes: Box<[tokio::sync::Mutex<()>]>,
}

#[derive(Debug)]
struct Allowance {
    connections: Arc<Semaphore>,
    in_flight: Arc<Semaphore>,
    rate: Rate,
}

/// Allows a minute's worth at once, and then one at each interval.
#[derive(Debug)]
struct Rate {
    per_minute: NonZeroU32,
    /// When the allowance will be whole again.
    rested_at: Mutex<Instant>,
}

/// A request that was over a limit.
pub struct Limited {
    pub limit: u32,
    pub retry_after: Duration,
}

/// What a connection or a request holds for as long as it lasts.
pub struct Place {
    _overall: Permit,
    _own: Option<Permit>,
}

pub struct Clients {
    limits: Limits,
    engines: usize,
    overall: Allowance,
    refusals: Arc<Semaphore>,
    /// A client stays after its last connection, so that reconnecting does not renew its rate.
    known: Mutex<HashMap<IpAddr, Arc<Client>>>,
    complaints: Mutex<Throttle>,
}

impl Clients {
    pub fn new(limits: Limits, engines: usize) -> Self {
        let overall = Allowance::new(limits.connections, limits.in_flight, limits.resolves_per_minute);
        let refusals = Arc::new(Semaphore::new(REFUSALS));
        Self { limits, engines, overall, refusals, known: Mutex::default(), complaints: Mutex::default() }
    }

    pub fn connect(&self, address: Option<IpAddr>) -> Result<(Arc<Client>, Place), Refused> {
        let refusal = |status, reason: &str| Refused { status, reason: reason.into() };
        let overall = self.overall.connections.clone().try_acquire_owned();
        let overall = overall.map_err(|_| refusal(StatusCode::SERVICE_UNAVAILABLE, "the node is full"))?;
        let client = address.map_or_else(|| self.new_client(None), |address| self.client_at(address));
        let own = client.allowance.as_ref().map(|own| own.connections.clone().try_acquire_owned()).transpose();
        let own = own.map_err(|_| refusal(StatusCode::TOO_MANY_REQUESTS, "your address has too many connections"))?;
        Ok((client, Place { _overall: overall, _own: own }))
    }

    /// Leave to keep a connection open until it has been refused.
    pub fn refusal_place(&self) -> Option<Permit> {
        self.refusals.clone().try_acquire_owned().ok()
    }

    pub fn begin_request(&self, client: &Client, bytes: usize) -> Result<Place, Limited> {
        let take = |allowance: &Allowance, limit: NonZeroU32| {
            let places = u32::try_from(1 + bytes / BYTES_PER_PLACE).unwrap_or(u32::MAX).min(limit.get());
            let permit = allowance.in_flight.clone().try_acquire_many_owned(places);
            let permit = permit.map_err(|_| Limited { limit: limit.get(), retry_after: Duration::from_secs(1) })?;
            // This machine is spared both rates.
            client.allowance.as_ref().map_or(Ok(()), |_| allowance.rate.take()).map(|()| permit)
        };
        let own = client.allowance.as_ref().map(|own| take(own, self.limits.in_flight_per_client)).transpose()?;
        Ok(Place { _overall: take(&self.overall, self.limits.in_flight)?, _own: own })
    }

    /// Logs something about a stranger, at a rate that strangers cannot raise.
    pub fn complain(&self, complaint: std::fmt::Arguments) {
        if lock(&self.complaints).allows() {
            tracing::debug!("[node] {complaint}");
        }
    }

    fn client_at(&self, address: IpAddr) -> Arc<Client> {
        let network = match address {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            v4 => v4,
        };
        let mut known = lock(&self.known);
        if known.len() >= 1024 + 2 * self.limits.connections.get() as usize {
            known.retain(|_, client| Arc::strong_count(client) > 1);
        }
        let Limits { connections_per_client, in_flight_per_client, resolves_per_minute_per_client, .. } = self.limits;
        let allowance = || Allowance::new(connections_per_client, in_flight_per_client, resolves_per_minute_per_client);
        known.entry(network).or_insert_with(|| self.new_client(Some(allowance()))).clone()
    }

    fn new_client(&self, allowance: Option<Allowance>) -> Arc<Client> {
        Arc::new(Client { allowance, lanes: (0..self.engines).map(|_| Default::default()).collect() })
    }
}

impl Allowance {
    fn new(connections: NonZeroU32, in_flight: NonZeroU32, per_minute: NonZeroU32) -> Self {
        let semaphore = |count: NonZeroU32| Arc::new(Semaphore::new(Semaphore::MAX_PERMITS.min(count.get() as usize)));
        let rate = Rate { per_minute, rested_at: Instant::now().into() };
        Self { connections: semaphore(connections), in_flight: semaphore(in_flight), rate }
    }
}

impl Rate {
    fn take(&self) -> Result<(), Limited> {
        let (now, mut rested_at) = (Instant::now(), lock(&self.rested_at));
        let after_this = now.max(*rested_at) + MINUTE / self.per_minute.get();
        if after_this > now + MINUTE {
            return Err(Limited { limit: self.per_minute.get(), retry_after: after_this - (now + MINUTE) });
        }
        *rested_at = after_this;
        Ok(())
    }
}
