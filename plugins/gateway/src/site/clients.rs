//! One HTTP client for each way out to the sites.

use crate::fault::{Fault, Result};
use crate::node::Node;
use lru::LruCache;
use meshdog_core::video::Route;
use meshdog_engine_common::http_client;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, redirect};
use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::time::Duration;
use tokio::sync::Mutex;

const MOST_CLIENTS: NonZeroUsize = NonZeroUsize::new(16).unwrap();
const IDLE_CONNECTIONS_PER_HOST: usize = 24;
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, PartialEq, Eq, Hash)]
struct ClientKey {
    proxy: Option<String>,
    source_address: Option<IpAddr>,
    prefers_ipv6: Option<bool>,
}

pub struct Clients {
    node: Node,
    known: Mutex<LruCache<ClientKey, Client>>,
}

impl Clients {
    pub fn new(node: Node) -> Self {
        Self { node, known: Mutex::new(LruCache::new(MOST_CLIENTS)) }
    }

    /// The client for `route`. `bound_to` is the only address that the site will serve, if it names one.
    pub async fn get(&self, route: &Route, bound_to: Option<IpAddr>) -> Result<Client> {
        let key = ClientKey {
            proxy: route.proxy.as_ref().map(|proxy| proxy.expose().into()),
            source_address: route.source_address,
            prefers_ipv6: bound_to.filter(|_| route.source_address.is_none()).map(|address| address.is_ipv6()),
        };
        let mut known = self.known.lock().await;
        if let Some(client) = known.get(&key) {
            return Ok(client.clone());
        }
        let mut builder = Client::builder()
            .no_proxy()
            .redirect(redirect::Policy::none())
            .local_address(route.source_address)
            .pool_max_idle_per_host(IDLE_CONNECTIONS_PER_HOST)
            .pool_idle_timeout(IDLE_TIMEOUT);
        // The proxy itself may well be on this machine. What is asked of it is checked for each request.
        if route.proxy.is_none() {
            builder = builder.dns_resolver(Resolver { node: self.node.clone(), prefers_ipv6: key.prefers_ipv6 });
        }
        let client = http_client(builder, route.proxy.as_ref()).await;
        let client = client.map_err(|error| Fault::Unusable(format!("cannot make an HTTP client: {error}")))?;
        known.put(key, client.clone());
        Ok(client)
    }
}

/// Gives the addresses that the policy allows now, and of those only the preferred family, if the name has it.
struct Resolver {
    node: Node,
    prefers_ipv6: Option<bool>,
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let allowed = self.node.rule().resolve(name);
        let node = self.node.clone();
        let prefers_ipv6 = self.prefers_ipv6;
        Box::pin(async move {
            let (preferred, others): (Vec<_>, _) =
                node.run(allowed).await??.partition(|it| Some(it.is_ipv6()) == prefers_ipv6);
            Ok(Box::new(if preferred.is_empty() { others } else { preferred }.into_iter()) as Addrs)
        })
    }
}
