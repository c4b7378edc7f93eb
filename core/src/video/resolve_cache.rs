//! Which answers are remembered, and for how long.

use super::cache_entry::{Variant, fresh_variants, unix};
use super::engines::Extractor;
use super::fields::URL;
use super::fields::resolve::{NO_CACHE, YTDLP_ARGS};
use super::fields::resolved::{EXPIRES_AT, TITLE};
use super::gateway::Gateway;
use super::policy::{Policy, bound_address};
use crate::cache::Cache;
use crate::context::Context;
use crate::message::Message;
use crate::request::{Answer, Request, Source};
use crate::route::{Route, Scope};
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

const EXPIRY_MARGIN: Duration = Duration::from_secs(30);
const LONGEST: Duration = Duration::from_hours(6);
const WITHOUT_EXPIRY: Duration = Duration::from_mins(5);
/// A VPN may change the address at any time.
const ADDRESS_BOUND: Duration = Duration::from_mins(10);
const VARIANTS_PER_SOURCE: usize = 16;

/// Resolved URLs, kept in a [`Cache`].
///
/// Every answer for one source URL is a line in one entry, so that one `remove` evicts them all.
#[derive(Clone)]
pub struct ResolveCache {
    stores: Arc<Stores>,
    /// Applied again to each hit, which may have been stored under another policy or by another program.
    policy: Arc<Policy>,
    /// Stands for this process's own node in what is stored, so that its entries end when its options change.
    own_scope: u64,
}

/// What lasts through a reload.
struct Stores {
    /// The first holds whatever may go there; an address-bound URL goes to the first that is not shared.
    caches: Vec<Arc<dyn Cache>>,
    indexes_served_urls: bool,
    gateway: Option<Arc<dyn Gateway>>,
    extractor: Weak<Extractor>,
    evictions: AtomicU64,
}

impl ResolveCache {
    /// A cache that is kept in `caches`. A node's `indexes_served_urls`, since its clients report those.
    pub fn new(
        caches: Vec<Arc<dyn Cache>>,
        indexes_served_urls: bool,
        gateway: Option<Arc<dyn Gateway>>,
        extractor: Weak<Extractor>,
    ) -> Self {
        let stores = Arc::new(Stores { caches, indexes_served_urls, gateway, extractor, evictions: 0.into() });
        Self { stores, policy: Arc::default(), own_scope: 0 }
    }

    /// The same entries, under a config with `policy` whose own node has the digest `own_scope`.
    pub fn under(&self, policy: Policy, own_scope: u64) -> Self {
        Self { stores: self.stores.clone(), policy: policy.into(), own_scope }
    }

    /// The answer to `request`, without an `id`.
    pub async fn get(&self, request: &Request) -> Option<Answer> {
        let source = URL.get(request.message()).filter(|_| is_cacheable(request))?;
        for cache in &self.stores.caches {
            let (entry, evicted_at) = match cache.is_shared() {
                true => tokio::join!(cache.get(&source), evicted_at(&**cache, &source)),
                false => (cache.get(&source).await, 0),
            };
            let mut variants = entry.iter().flat_map(|entry| fresh_variants(entry));
            let found = variants.find_map(|it| (it.stored > evicted_at).then(|| self.answer_in(&it, request))?);
            if found.is_some() {
                return found;
            }
        }
        None
    }

    /// The answer in `variant`, if it is to this request, from a node that the request would go to, and still plays.
    fn answer_in(&self, variant: &Variant, request: &Request) -> Option<Answer> {
        let scope_of = |route: Option<&Route>| route.map_or(Scope::default(), |route| route.link().scope());
        let is_gateways = variant.scope == !self.own_scope;
        let stored = if is_gateways { self.own_scope } else { variant.scope };
        let route = request.route.as_ref();
        let mut routes = [route].into_iter().chain(route.and_then(Route::fallback).map(Some));
        let route = routes.find(|&route| self.stored_form(scope_of(route)) == stored)?;
        let message = Message::parse(Some(variant.answer).filter(|_| variant.key == &**request.key())?).ok()?;
        let url = URL.text(&message);
        let plays = if is_gateways { self.is_gateways(&url) } else { self.policy.check_playable(&url).is_ok() };
        let link = route.and_then(|route| route.link().outbox());
        plays.then(|| Answer { message, source: Source::Cached, scope: scope_of(route), link })
    }

    /// Remembers a `resolved` answer, if it will last. Its title is left out, since a cache may be a file or a server.
    pub async fn put(&self, request: &Request, answer: &Answer) -> Option<()> {
        let source = URL.get(request.message()).filter(|_| is_cacheable(request))?;
        let served = URL.get(&answer.message)?;
        let is_bound = bound_address(&served).is_some();
        let cache = self.stores.caches.iter().find(|cache| !(is_bound && cache.is_shared()))?;
        let now = SystemTime::now();
        let until = now + lifetime(&answer.message, now)?.min(if is_bound { ADDRESS_BOUND } else { LONGEST });
        // A URL of our own gateway is marked, so that a hit is served only while the gateway still serves it.
        let is_gateways = answer.scope == Scope::default() && self.is_gateways(&served);
        let scope = if is_gateways { !self.own_scope } else { self.stored_form(answer.scope) };

        let key = request.key();
        let mut message = Cow::Borrowed(&answer.message);
        if TITLE.is_in(&message) {
            message.to_mut().remove(TITLE.name);
        }
        let answer = message.as_json();
        let mut entry = String::with_capacity(key.len() + answer.len() + 64);
        let mut expires = unix(until);
        Variant { stored: unix(now), expires, scope, key, answer }.write(&mut entry);
        let evictions = self.stores.evictions.load(SeqCst);
        let earlier = cache.get(&source).await;
        let others = earlier.iter().flat_map(|it| fresh_variants(it)).filter(|it| !it.answers(scope, key));
        for variant in others.take(VARIANTS_PER_SOURCE - 1) {
            expires = expires.max(variant.expires);
            variant.write(&mut entry);
        }
        cache.put(&source, entry.into(), UNIX_EPOCH.checked_add(Duration::from_millis(expires))?).await;
        // The lines that were just written again may have been evicted in between.
        if earlier.is_some() && self.stores.evictions.load(SeqCst) != evictions {
            cache.remove(&source).await;
        } else if self.stores.indexes_served_urls {
            cache.put(&key_of("served", &served), source.into(), until).await;
        }
        Some(())
    }

    /// Forgets every answer for the source `url` or, in a node, for the source that was answered with `url`.
    pub async fn evict(&self, url: &str) {
        let mut sources = vec![Arc::<str>::from(url)];
        for cache in &self.stores.caches {
            sources.extend(cache.get(&key_of("served", url)).await);
        }
        self.stores.evictions.fetch_add(1, SeqCst);
        for source in sources {
            self.stores.extractor.upgrade().inspect(|extractor| extractor.forget(&source));
            for cache in &self.stores.caches {
                // Another node may be about to write the old lines again, so readers are told which are dead.
                if cache.is_shared() && cache.get(&source).await.is_some() {
                    let now = SystemTime::now();
                    cache.put(&key_of("evicted", &source), unix(now).to_string().into(), now + LONGEST).await;
                }
                cache.remove(&source).await;
            }
        }
    }

    /// The caches that it is kept in.
    pub fn caches(&self) -> &[Arc<dyn Cache>] {
        &self.stores.caches
    }

    /// See [`Cache::flush`].
    pub async fn flush(&self) {
        for cache in &self.stores.caches {
            cache.flush().await;
        }
    }

    fn stored_form(&self, scope: Scope) -> u64 {
        if scope == Scope::default() { self.own_scope } else { scope.0 }
    }

    fn is_gateways(&self, url: &str) -> bool {
        self.stores.gateway.as_ref().is_some_and(|gateway| gateway.serves(url))
    }
}

impl Context {
    /// The answers that the process remembers.
    pub fn resolves(&self) -> ResolveCache {
        self.get().cloned().unwrap_or_else(|| ResolveCache::new(Vec::new(), false, None, Weak::new()))
    }
}

fn is_cacheable(request: &Request) -> bool {
    NO_CACHE.get(request.message()) != Some(true) && !YTDLP_ARGS.is_in(request.message())
}

async fn evicted_at(cache: &dyn Cache, source: &str) -> u64 {
    cache.get(&key_of("evicted", source)).await.and_then(|time| time.parse().ok()).unwrap_or(0)
}

fn key_of(kind: &str, url: &str) -> String {
    format!("{kind} {}", hex::encode(Sha256::digest(url)))
}

fn lifetime(answer: &Message, now: SystemTime) -> Option<Duration> {
    if !EXPIRES_AT.is_in(answer) {
        return Some(WITHOUT_EXPIRY);
    }
    let expires: Timestamp = EXPIRES_AT.get(answer)?.parse().ok()?;
    SystemTime::from(expires).duration_since(now + EXPIRY_MARGIN).ok()
}
