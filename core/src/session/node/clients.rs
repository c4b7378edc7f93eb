//! How much each client, and all of them together, may ask of a node.

use super::limits::Limits;
use crate::request::Client;
use crate::sync::lock;
use crate::throttle::Throttle;
use crate::transport::Refused;
use anyhow::{Result, bail};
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
    known: Mutex<HashMap<Client, Arc<Account>>>,
    complaints: Mutex<Throttle>,
    refusal_warnings: Mutex<Throttle>,
    limit_warnings: Mutex<Throttle>,
}

struct Account {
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
    /// The key in `node.limits`, without any `_per_client`.
    key: &'static str,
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
    pub client: Option<Client>,
    account: Option<Arc<Account>>,
    _permit: Permit,
}

impl Clients {
    pub fn new(limits: Limits) -> Self {
        let overall = Allowance::new(limits.connections, limits.in_flight, limits.resolves_per_minute);
        let refusals = Arc::new(Semaphore::new(REFUSALS));
        Self {
            limits,
            overall,
            refusals,
            known: Mutex::default(),
            complaints: Mutex::default(),
            refusal_warnings: Mutex::default(),
            limit_warnings: Mutex::default(),
        }
    }

    pub fn connect(&self, client: Option<Client>) -> Result<Admission, Refused> {
        let refusal = |status, reason: &str| Refused { status, reason: reason.into() };
        let overall = self.overall.connections.clone().try_acquire_owned();
        let overall = overall.map_err(|_| refusal(StatusCode::SERVICE_UNAVAILABLE, "the node is full"))?;
        let account = client.as_ref().map(|client| self.account_of(client));
        if account.as_ref().is_some_and(|account| account.other_frames.is_spent()) {
            return Err(refusal(StatusCode::TOO_MANY_REQUESTS, "this client has sent too many frames"));
        }
        let own = account.as_ref().map(|account| account.allowance.connections.clone().try_acquire_owned()).transpose();
        let own = own.map_err(|_| refusal(StatusCode::TOO_MANY_REQUESTS, "this client has too many connections"))?;
        Ok(Admission { client, account, _permit: Permit { _overall: overall, _own: own } })
    }

    /// Leave to keep a connection open until it has been refused.
    pub fn refusal_permit(&self) -> Option<OwnedSemaphorePermit> {
        self.refusals.clone().try_acquire_owned().ok()
    }

    /// Counts a request of `bytes` as `cost` requests.
    pub fn begin_request(&self, admission: &Admission, cost: u32, bytes: usize) -> Result<Permit, Limited> {
        let take = |allowance: &Allowance, limit: NonZeroU32| {
            let over = || Limited { key: "in_flight", limit: limit.get(), retry_after: Duration::from_secs(1) };
            // A long request may take every permit, but one that stands for more requests than that never fits.
            let permits = cost.saturating_add(units(bytes)).min(limit.get()).max(cost);
            let permit = allowance.in_flight.clone().try_acquire_many_owned(permits).map_err(|_| over())?;
            // This machine is spared both rates.
            admission.account.as_ref().map_or(Ok(()), |_| allowance.requests.take(cost)).map(|()| permit)
        };
        let warn = |limited: &Limited, suffix| self.warn_of_limit(admission, format_args!("{}{suffix}", limited.key));
        let own = admission.account.as_ref().map(|account| take(&account.allowance, self.limits.in_flight_per_client));
        let own = own.transpose().inspect_err(|limited| warn(limited, "_per_client"))?;
        let overall = take(&self.overall, self.limits.in_flight).inspect_err(|limited| warn(limited, ""))?;
        Ok(Permit { _overall: overall, _own: own })
    }

    /// Counts a frame that has been read. A request has been counted as one already, but not by its size on the wire.
    pub fn count_frame(&self, admission: &Admission, bytes: usize, is_request: bool) -> Result<()> {
        let cost = units(bytes) + u32::from(!is_request);
        if cost > 0 && admission.account.as_ref().is_some_and(|account| !account.other_frames.spend(cost)) {
            self.warn_of_limit(admission, format_args!("other_frames_per_minute_per_client"));
            bail!("it sent too many frames");
        }
        Ok(())
    }

    /// Tells the host whom the node would not let in, at a rate that strangers cannot raise.
    pub fn warn_of_refusal(&self, member: Option<&str>, address: Option<IpAddr>, refused: &Refused) {
        if lock(&self.refusal_warnings).allows() {
            let member = member.map(|name| format!("{name} at ")).unwrap_or_default();
            let address = address.map_or("this machine".into(), |address| address.to_string());
            tracing::warn!("refused {member}{address}: {}", refused.reason);
        }
    }

    fn warn_of_limit(&self, admission: &Admission, key: std::fmt::Arguments) {
        if lock(&self.limit_warnings).allows() {
            let client = admission.client.as_ref().map_or("this machine".into(), Client::to_string);
            tracing::warn!("turned {client} away, at node.limits.{key}");
        }
    }

    /// Logs something about a stranger, at a rate that strangers cannot raise.
    pub fn complain(&self, complaint: std::fmt::Arguments) {
        if lock(&self.complaints).allows() {
            tracing::debug!("[node] {complaint}");
        }
    }

    fn account_of(&self, client: &Client) -> Arc<Account> {
        let limits = &self.limits;
        let mut known = lock(&self.known);
        if known.len() >= 1024 + 2 * limits.connections.get() as usize {
            known.retain(|_, account| Arc::strong_count(account) > 1);
        }
        let new_account = || Account {
            allowance: Allowance::new(
                limits.connections_per_client,
                limits.in_flight_per_client,
                limits.resolves_per_minute_per_client,
            ),
            other_frames: Rate::new(limits.other_frames_per_minute_per_client),
        };
        known.entry(client.clone()).or_insert_with(|| new_account().into()).clone()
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
            return Err(Limited {
                key: "resolves_per_minute",
                limit: self.per_minute.get(),
                retry_after: after_this - (now + MINUTE),
            });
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
