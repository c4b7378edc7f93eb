//! How much each client, and all of them together, may ask of a node.

use super::limits::{Limits, client_of};
use crate::sync::lock;
use crate::throttle::Throttle;
use crate::transport::Refused;
use anyhow::{Result, ensure};
use http::StatusCode;
use std::collections::HashMap;
use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

const MINUTE: Duration = Duration::from_mins(1);
/// A frame counts once more for each of these that it holds.
const BYTES_PER_UNIT: usize = 16 << 10;
/// How many connections over the limit may wait to be told so. The rest are closed unanswered.
const REFUSALS: usize = 64;

pub struct Clients {
    limits: Limits,
    overall: Allowance,
    refusals: Arc<Semaphore>,
    /// A client stays after its last connection, so that reconnecting does not renew its rates.
    known: Mutex<HashMap<IpAddr, Arc<Client>>>,
    complaints: Mutex<Throttle>,
}

struct Client {
    allowance: Allowance,
    other_frames: Rate,
}

struct Allowance {
    connections: Arc<Semaphore>,
    in_flight: Arc<Semaphore>,
    requests: Rate,
}

/// Allows a minute's worth at once, and then one at each interval.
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
pub struct Permit {
    _overall: OwnedSemaphorePermit,
    _own: Option<OwnedSemaphorePermit>,
}

/// A connection that has been counted.
pub struct Admission {
    /// `None` for this machine, which has no limits of its own.
    pub address: Option<IpAddr>,
    client: Option<Arc<Client>>,
    _permit: Permit,
}

impl Clients {
    pub fn new(limits: Limits) -> Self {
        let overall = Allowance::new(limits.connections, limits.in_flight, limits.resolves_per_minute);
        let refusals = Arc::new(Semaphore::new(REFUSALS));
        Self { limits, overall, refusals, known: Mutex::default(), complaints: Mutex::default() }
    }

    pub fn connect(&self, address: Option<IpAddr>) -> Result<Admission, Refused> {
        let refusal = |status, reason: &str| Refused { status, reason: reason.into() };
        let overall = self.overall.connections.clone().try_acquire_owned();
        let overall = overall.map_err(|_| refusal(StatusCode::SERVICE_UNAVAILABLE, "the node is full"))?;
        let client = address.map(|address| self.client_at(address));
        if client.as_ref().is_some_and(|client| client.other_frames.is_spent()) {
            return Err(refusal(StatusCode::TOO_MANY_REQUESTS, "your address has sent too many frames"));
        }
        let own = client.as_ref().map(|client| client.allowance.connections.clone().try_acquire_owned()).transpose();
        let own = own.map_err(|_| refusal(StatusCode::TOO_MANY_REQUESTS, "your address has too many connections"))?;
        Ok(Admission { address, client, _permit: Permit { _overall: overall, _own: own } })
    }

    /// Leave to keep a connection open until it has been refused.
    pub fn refusal_permit(&self) -> Option<OwnedSemaphorePermit> {
        self.refusals.clone().try_acquire_owned().ok()
    }

    /// Counts a request of `bytes` as `cost` requests.
    pub fn begin_request(&self, admission: &Admission, cost: u32, bytes: usize) -> Result<Permit, Limited> {
        let take = |allowance: &Allowance, limit: NonZeroU32| {
            let over = || Limited { limit: limit.get(), retry_after: Duration::from_secs(1) };
            // A long request may take every permit, but one that stands for more requests than that never fits.
            let permits = cost.saturating_add(units(bytes)).min(limit.get()).max(cost);
            let permit = allowance.in_flight.clone().try_acquire_many_owned(permits).map_err(|_| over())?;
            // This machine is spared both rates.
            admission.client.as_ref().map_or(Ok(()), |_| allowance.requests.take(cost)).map(|()| permit)
        };
        let own = admission.client.as_ref().map(|client| take(&client.allowance, self.limits.in_flight_per_client));
        let own = own.transpose()?;
        Ok(Permit { _overall: take(&self.overall, self.limits.in_flight)?, _own: own })
    }

    /// Logs something about a stranger, at a rate that strangers cannot raise.
    pub fn complain(&self, complaint: std::fmt::Arguments) {
        if lock(&self.complaints).allows() {
            tracing::debug!("[node] {complaint}");
        }
    }

    fn client_at(&self, address: IpAddr) -> Arc<Client> {
        let limits = &self.limits;
        let mut known = lock(&self.known);
        if known.len() >= 1024 + 2 * limits.connections.get() as usize {
            known.retain(|_, client| Arc::strong_count(client) > 1);
        }
        let new_client = || Client {
            allowance: Allowance::new(
                limits.connections_per_client,
                limits.in_flight_per_client,
                limits.resolves_per_minute_per_client,
            ),
            other_frames: Rate::new(limits.other_frames_per_minute_per_client),
        };
        known.entry(client_of(address)).or_insert_with(|| new_client().into()).clone()
    }
}

impl Admission {
    /// Counts a frame that has been read. A request has been counted as one already, but not by its size on the wire.
    pub fn count_frame(&self, bytes: usize, is_request: bool) -> Result<()> {
        let cost = units(bytes) + u32::from(!is_request);
        if let Some(client) = self.client.as_ref().filter(|_| cost > 0) {
            ensure!(client.other_frames.spend(cost), "it is over node.limits.other_frames_per_minute_per_client");
        }
        Ok(())
    }
}

fn units(bytes: usize) -> u32 {
    u32::try_from(bytes / BYTES_PER_UNIT).unwrap_or(u32::MAX)
}

impl Allowance {
    fn new(connections: NonZeroU32, in_flight: NonZeroU32, per_minute: NonZeroU32) -> Self {
        let semaphore = |count: NonZeroU32| Arc::new(Semaphore::new(Semaphore::MAX_PERMITS.min(count.get() as usize)));
        Self { connections: semaphore(connections), in_flight: semaphore(in_flight), requests: Rate::new(per_minute) }
    }
}

impl Rate {
    fn new(per_minute: NonZeroU32) -> Self {
        Self { per_minute, rested_at: Instant::now().into() }
    }

    /// Takes `count` for work that has not begun, if that much is left.
    fn take(&self, count: u32) -> Result<(), Limited> {
        let now = Instant::now();
        let mut rested_at = lock(&self.rested_at);
        let after_this = now.max(*rested_at) + self.time_of(count);
        if after_this > now + MINUTE {
            return Err(Limited { limit: self.per_minute.get(), retry_after: after_this - (now + MINUTE) });
        }
        *rested_at = after_this;
        Ok(())
    }

    /// Takes `count` for work that is done, even into debt. Returns whether that much was left.
    fn spend(&self, count: u32) -> bool {
        let now = Instant::now();
        let mut rested_at = lock(&self.rested_at);
        *rested_at = now.max(*rested_at) + self.time_of(count);
        *rested_at <= now + MINUTE
    }

    fn is_spent(&self) -> bool {
        *lock(&self.rested_at) > Instant::now() + MINUTE
    }

    fn time_of(&self, count: u32) -> Duration {
        MINUTE / self.per_minute.get() * count.min(self.per_minute.get().saturating_mul(2))
    }
}
