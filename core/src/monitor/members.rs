//! What each member of a node has done.

use crate::sync::lock;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

/// One member's links, and how their requests have ended. See [`Counts`](super::Counts).
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct MemberCounts {
    /// Links that are open now.
    pub links: u64,
    /// Requests that were served.
    pub resolved: u64,
    /// Requests that got `fallback_native`.
    pub refused: u64,
    /// Requests that were over a limit, or malformed.
    pub turned_away: u64,
}

/// Those who have connected since the start, and still have a token.
#[derive(Default)]
pub(crate) struct Members(Mutex<BTreeMap<Arc<str>, Arc<Mutex<MemberCounts>>>>);

/// Counts as one of a member's links until it is dropped.
pub(crate) struct MemberLink(Arc<Mutex<MemberCounts>>);

impl Members {
    pub fn open_link(&self, name: Arc<str>) -> MemberLink {
        let link = MemberLink(lock(&self.0).entry(name).or_default().clone());
        link.count(|counts| &mut counts.links);
        link
    }

    pub fn retain(&self, has_token: impl Fn(&str) -> bool) {
        lock(&self.0).retain(|name, _| has_token(name));
    }

    pub fn counts(&self) -> BTreeMap<String, MemberCounts> {
        lock(&self.0).iter().map(|(name, counts)| (name.to_string(), *lock(counts))).collect()
    }

    pub fn register(&self, registry: &mut Registry) {
        let links = Family::<_, Gauge>::default();
        let requests = Family::<_, Counter>::default();
        for (name, counts) in &self.counts() {
            let member = || ("member", name.clone());
            links.get_or_create(&[member()]).set(counts.links.cast_signed());
            for (outcome, count) in
                [("resolved", counts.resolved), ("refused", counts.refused), ("turned_away", counts.turned_away)]
            {
                requests.get_or_create(&[member(), ("outcome", outcome.into())]).inc_by(count);
            }
        }
        registry.register("member_links", "Each member's open links", links);
        registry.register("member_requests", "Each member's requests, by how they ended", requests);
    }
}

impl MemberLink {
    /// Adds one to the count that `pick` picks.
    pub fn count(&self, pick: impl FnOnce(&mut MemberCounts) -> &mut u64) {
        *pick(&mut lock(&self.0)) += 1;
    }
}

impl Drop for MemberLink {
    fn drop(&mut self) {
        lock(&self.0).links -= 1;
    }
}
