//! Which answers are remembered, for how long, and in what form.

use super::policy::bound_address;
use crate::context::Context;
use crate::{Answer, Cache, Endpoint, Message, Request, lock};
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

const EXPIRY_MARGIN: Duration = Duration::from_secs(30);
const LONGEST: Duration = Duration::from_hours(6);
const WITHOUT_EXPIRY: Duration = Duration::from_mins(5);
/// A VPN may change the address at any time.
const ADDRESS_BOUND: Duration = Duration::from_mins(10);
/// How far the clocks of nodes that share a cache may differ.
const CLOCK_SKEW: Duration = Duration::from_mins(1);
const VARIANTS_PER_SOURCE: usize = 16;

/// Whose cache entries an answer belongs among.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope(u64);

/// A digest, since the URL may hold credentials and the cache may be a file.
impl From<&Endpoint> for Scope {
    fn from(upstream: &Endpoint) -> Self {
        Self(Sha256::digest(upstream.url().as_str())[..8].iter().fold(0, |id, &byte| id << 8 | u64::from(byte)))
    }
}

/// Resolved URLs, kept in a [`Cache`].
///
/// Every answer for one source URL is a line in one entry, so that one `remove` evicts them all.
#[derive(Clone)]
pub struct ResolveCache(Arc<Stores>);

struct Stores {
    /// The first holds whatever may go there; an address-bound URL goes to the first that is not shared.
    caches: Vec<Arc<dyn Cache>>,
    indexes_served_urls: bool,
    scope: Mutex<Scope>,
}

impl ResolveCache {
    /// A watchdog's cache.
    pub fn new(caches: Vec<Arc<dyn Cache>>) -> Self {
        Self(Arc::new(Stores { caches, indexes_served_urls: false, scope: Mutex::default() }))
    }

    /// A node's cache, which can also evict by the URL that it served, since clients report that one.
    pub fn with_served_index(caches: Vec<Arc<dyn Cache>>) -> Self {
        Self(Arc::new(Stores { caches, indexes_served_urls: true, scope: Mutex::default() }))
    }

    /// Has `get` look among the answers of another upstream.
    pub fn set_scope(&self, scope: Scope) {
        *lock(&self.0.scope) = scope;
    }

    /// The answer to `request`, without an `id`.
    pub async fn get(&self, request: &Request) -> Option<Message> {
        let source = request.message().str("url")?;
        for cache in &self.0.caches {
            let Some(entry) = cache.get(&source).await else { continue };
            let (scope, key) = (lock(&self.0.scope).0, request.key());
            if let Some(found) = fresh_variants(&entry).find(|variant| variant.answers(scope, key)) {
                return Message::parse(found.answer).ok();
            }
        }
        None
    }

    /// Remembers a `resolved` answer, if it will last.
    pub async fn put(&self, request: &Request, answer: &Answer) -> Option<()> {
        let Answer { message: answer, scope, .. } = answer;
        let (source, served) = (request.message().str("url")?, answer.str("url")?);
        let is_bound = bound_address(&served).is_some();
        let cache = self.0.caches.iter().find(|cache| !(is_bound && cache.is_shared()))?;
        let now = SystemTime::now();
        let until = now + lifetime(answer, now)?.min(if is_bound { ADDRESS_BOUND } else { LONGEST });

        let (key, answer) = (request.key(), answer.as_json());
        let mut entry = String::with_capacity(key.len() + answer.len() + 64);
        let mut expires = unix(until);
        Variant { stored: unix(now), expires, scope: scope.0, key, answer }.write(&mut entry);
        if let Some(earlier) = cache.get(&source).await {
            let others = fresh_variants(&earlier).filter(|variant| !variant.answers(scope.0, key));
            for variant in others.take(VARIANTS_PER_SOURCE - 1) {
                expires = expires.max(variant.expires);
                variant.write(&mut entry);
            }
        }
        cache.put(&source, entry.into(), UNIX_EPOCH.checked_add(Duration::from_millis(expires))?).await;
        if self.0.indexes_served_urls {
            cache.put(&served_key(&served), source.into(), until).await;
        }
        Some(())
    }

    /// Forgets every answer for the source `url` or, in a node, for the source that was answered with `url`.
    pub async fn evict(&self, url: &str) {
        for cache in &self.0.caches {
            cache.remove(url).await;
            if let Some(source) = cache.get(&served_key(url)).await {
                cache.remove(&source).await;
            }
        }
    }

    /// See [`Cache::flush`].
    pub async fn flush(&self) {
        for cache in &self.0.caches {
            cache.flush().await;
        }
    }
}

impl Context {
    /// The answers that the process remembers.
    pub fn resolves(&self) -> ResolveCache {
        self.get().cloned().unwrap_or_else(|| ResolveCache::new(Vec::new()))
    }
}

fn served_key(url: &str) -> String {
    format!("served {}", hex::encode(Sha256::digest(url)))
}

fn lifetime(answer: &Message, now: SystemTime) -> Option<Duration> {
    if answer.raw("expires_at").is_none() {
        return Some(WITHOUT_EXPIRY);
    }
    let expires: Timestamp = answer.str("expires_at")?.parse().ok()?;
    SystemTime::from(expires).duration_since(now + EXPIRY_MARGIN).ok()
}

fn unix(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64)
}

/// One line of an entry: these fields with tabs between them. The numbers are hex, the times Unix milliseconds.
struct Variant<'a> {
    stored: u64,
    expires: u64,
    scope: u64,
    key: &'a str,
    answer: &'a str,
}

impl<'a> Variant<'a> {
    fn read(line: &'a str) -> Option<Self> {
        let mut fields = line.splitn(5, '\t');
        let mut number = || u64::from_str_radix(fields.next()?, 16).ok();
        let (stored, expires, scope) = (number()?, number()?, number()?);
        Some(Self { stored, expires, scope, key: fields.next()?, answer: fields.next()? })
    }

    fn write(&self, entry: &mut String) {
        let Self { stored, expires, scope, key, answer } = self;
        entry.extend([&format!("{stored:x}\t{expires:x}\t{scope:x}\t"), *key, "\t", answer, "\n"]);
    }

    fn answers(&self, scope: u64, key: &str) -> bool {
        self.scope == scope && self.key == key
    }
}

/// An answer stored in the future is stale too: the clock has been set back, by an unknown amount.
fn fresh_variants(entry: &str) -> impl Iterator<Item = Variant<'_>> {
    let now = SystemTime::now();
    let (now, latest_start) = (unix(now), unix(now + CLOCK_SKEW));
    entry
        .lines()
        .filter_map(Variant::read)
        .filter(move |variant| variant.stored <= latest_start && now < variant.expires)
}
