//! Offering a job to each engine in turn.

use super::engine::{Engine, Outcome};
use super::gateway::GatewayHost;
use super::job::Job;
use super::policy::Policy;
use super::queue::EngineQueue;
use crate::config::{Digest, Files, Name};
use crate::context::Context;
use crate::instances::Instances;
use crate::message::Message;
use crate::protocol::{action, reason};
use crate::registry::{Kind, Registry};
use crate::request::Client;
use crate::session::node::access::Access;
use crate::session::node::limits::Limits;
use crate::sync::Current;
use anyhow::{Context as _, Result};
use async_trait::async_trait;
use http::HeaderMap;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use tokio::time::timeout;

const KEY: &str = "node.engines";
/// What sends an engine's traffic through a proxy that its options do not name.
const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"];

/// The engines of one config. Clones share them.
#[derive(Clone, Default)]
pub struct Engines {
    queues: Vec<Arc<EngineQueue>>,
    policy: Policy,
    limits: Limits,
}

/// An outcome, and the name of the engine that it came from.
pub(super) type Attempt = (&'static str, Outcome);

impl Engines {
    /// Builds the engines called `names`. One whose options have not changed since an earlier config stays warm.
    pub fn build(registry: &Registry, names: &[Name], limits: Limits, context: &Context) -> Result<Self> {
        registry.check_distinct(KEY, names)?;
        let settings = registry.settings();
        let queue = |name: &Name| {
            let digest = Digest::default().with(KEY).with_key(settings, "policy", Files::Secrets);
            let digest = digest.with_key(settings, &format!("plugins.{name}"), Files::Secrets);
            context.shared::<Instances>().keep(digest.finish(), || {
                let mut built = registry.named(Kind::Engine, KEY, std::slice::from_ref(name), context)?;
                let (name, engine): (_, Arc<dyn Engine>) = built.pop().context("no engine was built")?;
                Ok(EngineQueue::new(name, engine, context.tasks.clone()))
            })
        };
        Ok(Self { queues: names.iter().map(queue).collect::<Result<_>>()?, policy: context.policy(), limits })
    }

    /// `digest` with all that the answers of the engines called `names` depend on: options, cookies and proxies.
    pub fn digest(digest: Digest, registry: &Registry, names: &[Name]) -> Digest {
        let keys = names.iter().map(|name| format!("plugins.{name}"));
        let digest = keys.fold(digest, |digest, key| digest.with_key(registry.settings(), &key, Files::All));
        let variables = PROXY_VARIABLES.into_iter().flat_map(|name| [name.into(), name.to_uppercase()]);
        variables.fold(digest, |digest, name| digest.with(std::env::var(name).unwrap_or_default()))
    }

    /// Has them warm up now, rather than each at its first job.
    pub fn start(&self) {
        self.queues.iter().for_each(|queue| queue.start());
    }

    /// Each, with its name.
    pub fn all(&self) -> impl Iterator<Item = (&'static str, Arc<dyn Engine>)> {
        self.queues.iter().map(|queue| (queue.name, queue.engine.clone()))
    }

    /// The fields that name them in a welcome.
    pub fn welcome(&self) -> Message {
        Message::new(action::WELCOME).with("engines", Vec::from_iter(self.queues.iter().map(|queue| queue.name)))
    }

    /// Adds what they know of themselves to a welcome.
    pub fn describe(&self, welcome: &mut Message) {
        self.queues.iter().for_each(|queue| queue.engine.describe(welcome));
    }

    pub(super) async fn extract(&self, job: &mut Job, client: Option<&Client>) -> Attempt {
        let refusal = |reason, message: &str| ("", Outcome::Refused { reason, message: message.into() });
        if !matches!(job.url.scheme(), "http" | "https") {
            return refusal(reason::EXTRACTOR_UNSUPPORTED, "Only http and https URLs are resolved.");
        }
        if !self.policy.allows_host(&job.url) {
            let why = "The URL names a private address. To allow its host, list it in policy.allowed_private_hosts.";
            return refusal(reason::ADDRESS_REFUSED, why);
        }
        job.is_proxied = self.queues.iter().any(|queue| queue.engine.uses_proxy());
        self.offer(&self.queues, job, client).await
    }

    async fn offer(&self, queues: &[Arc<EngineQueue>], job: &Job, client: Option<&Client>) -> Attempt {
        let Some((first, rest)) = queues.split_first() else { return ("", Outcome::Pass(None)) };
        let mut own = pin!(async { (first.name, first.run(job, client, &self.limits).await) });
        let mut later = pin!(async { Box::pin(self.offer(rest, job, client)).await });
        let in_time = match first.engine.head_start().filter(|_| !rest.is_empty()) {
            Some(head_start) => timeout(head_start, &mut own).await.ok(),
            None => Some((&mut own).await),
        };
        let (own, later) = match in_time {
            Some(passed @ (_, Outcome::Pass(_))) => (passed, later.await),
            Some(answered) => return answered,
            None => tokio::select! {
                biased;
                own = &mut own => if is_found(&own) { return own } else { (own, later.await) },
                later = &mut later => if is_found(&later) { return later } else { (own.await, later) },
            },
        };
        match (own, later) {
            ((name, Outcome::Pass(why)), (_, Outcome::Pass(None))) => (name, Outcome::Pass(why)),
            ((_, Outcome::Pass(_)), later) => later,
            (own, later) if !is_found(&own) && is_found(&later) => later,
            (own, _) => own,
        }
    }
}

fn is_found((_, outcome): &Attempt) -> bool {
    matches!(outcome, Outcome::Resolved(_) | Outcome::Tracks(_))
}

/// The engines as they stand, for what outlives a reload: the gateway and the cache.
pub struct Extractor(Current<(Engines, Access)>);

impl Default for Extractor {
    fn default() -> Self {
        Self(Current::new(Default::default()))
    }
}

impl Extractor {
    /// Goes on with `engines`, behind the proxies that `access` trusts.
    pub fn replace(&self, engines: Engines, access: Access) {
        self.0.replace((engines, access));
    }

    /// Stops the engines.
    pub async fn stop(&self) {
        for queue in &self.0.replace(Default::default()).0.queues {
            queue.stop().await;
        }
    }

    pub(super) fn forget(&self, url: &str) {
        self.0.get().0.queues.iter().for_each(|queue| queue.engine.forget(url));
    }
}

#[async_trait]
impl GatewayHost for Extractor {
    async fn extract(&self, mut job: Job) -> Outcome {
        job.may_reuse = false;
        self.0.get().0.extract(&mut job, None).await.1
    }

    fn policy(&self) -> Policy {
        self.0.get().0.policy.clone()
    }

    fn client_address(&self, peer: SocketAddr, headers: &HeaderMap) -> IpAddr {
        self.0.get().1.forwarded_address(peer, headers)
    }
}
