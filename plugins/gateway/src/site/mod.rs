//! Requests to the site of one track.

pub mod clients;
pub mod cookies;
pub mod download;

use crate::fault::{Fault, Result};
use crate::metrics::Metrics;
use crate::node::Node;
use clients::Clients;
use cookies::Jar;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use meshdog_core::lock;
use meshdog_core::video::{Route, Track, bound_address};
use meshdog_engine_common::PrivateAddress;
use reqwest::{Client, Response};
use std::error::Error;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use url::Url;

const MAX_REDIRECTS: usize = 10;
/// The headers that describe one request, and so cannot be taken from a track.
const OWN_HEADERS: [HeaderName; 6] = [
    header::HOST,
    header::RANGE,
    header::COOKIE,
    header::CONNECTION,
    header::CONTENT_LENGTH,
    header::TRANSFER_ENCODING,
];

pub struct Site {
    /// Tells this set of URLs from an earlier or later one for the same track.
    pub visit: u64,
    /// The track's own URL.
    pub url: Url,
    /// Where that last redirected to. Going straight there spares a request, and a link that works only once.
    landing: Mutex<Option<Url>>,
    query: Option<String>,
    chunk_size: Option<u64>,
    headers: HeaderMap,
    jar: Arc<Jar>,
    client: Client,
    is_proxied: bool,
    node: Node,
    /// Whether it has sent any media. A site that has is worth more retries.
    has_worked: AtomicBool,
    metrics: Metrics,
}

impl Site {
    pub async fn new(
        track: &Track,
        route: &Route,
        jar: Arc<Jar>,
        clients: &Clients,
        node: Node,
        metrics: Metrics,
    ) -> Result<Self> {
        let url = Url::parse(&track.url).map_err(|_| Fault::unusable("a track's URL cannot be read"))?;
        let bound_to = bound_address(&track.url);
        let header = |(name, value): &(String, String)| Some((name.parse().ok()?, value.parse().ok()?));
        let headers = track.headers.iter().filter_map(header);
        let mut headers: HeaderMap = headers.filter(|(name, _)| !OWN_HEADERS.contains(name)).collect();
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        Ok(Self {
            visit: fastrand::u64(..),
            url,
            landing: Mutex::default(),
            query: track.query.clone(),
            chunk_size: track.chunk_size.filter(|&size| size > 0),
            headers,
            jar,
            client: clients.get(route, bound_to).await?,
            is_proxied: route.proxy.is_some(),
            node,
            has_worked: AtomicBool::new(false),
            metrics,
        })
    }

    /// The URL of an entry in the playlist or manifest at `base`.
    pub fn entry_url(&self, base: &Url, entry: &str) -> Result<Url> {
        let mut url = base.join(entry).map_err(|_| Fault::unusable("a playlist entry is no URL"))?;
        if let Some(extra) = &self.query {
            let query = url.query().map_or_else(|| extra.clone(), |own| format!("{own}&{extra}"));
            url.set_query(Some(&query));
        }
        Ok(url)
    }

    /// One try at a successful response, or a 416. `range` is the value of a `Range` header.
    async fn get(&self, url: &Url, range: Option<&str>) -> Result<Response> {
        if *url != self.url {
            return self.follow(url.clone(), range).await;
        }
        let landing = lock(&self.landing).clone();
        if let Some(landing) = landing {
            match self.follow(landing, range).await {
                Err(Fault::Denied(_)) => {}
                result => return result,
            }
        }
        let response = self.follow(url.clone(), range).await?;
        *lock(&self.landing) = Some(response.url().clone()).filter(|landing| landing != url);
        Ok(response)
    }

    async fn follow(&self, mut url: Url, range: Option<&str>) -> Result<Response> {
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(&url, range).await?;
            self.jar.store(&url, response.headers());
            let status = response.status();
            let location = response.headers().get(header::LOCATION);
            let location = location.and_then(|it| url.join(&String::from_utf8_lossy(it.as_bytes())).ok());
            let refusal = || format!("the site answered {status}");
            url = match (status.as_u16(), location) {
                (200 | 206 | 416, _) => return Ok(response),
                (300..400, Some(location)) => location,
                (408 | 425 | 429 | 500.., _) => return Err(Fault::Transient(refusal())),
                _ => return Err(Fault::Denied(refusal())),
            };
        }
        Err(Fault::Denied("the site redirects without end".into()))
    }

    /// Every request passes here, so the address rule holds for redirects and playlist entries too.
    async fn send(&self, url: &Url, range: Option<&str>) -> Result<Response> {
        if !self.allows(url).await? {
            return Err(Fault::Unusable(PrivateAddress.to_string()));
        }
        let mut headers = self.headers.clone();
        if url.origin() != self.url.origin() {
            headers.remove(header::AUTHORIZATION);
        }
        headers.extend(self.jar.header(url).map(|cookies| (header::COOKIE, cookies)));
        headers.extend(range.and_then(|range| Some((header::RANGE, range.parse().ok()?))));
        self.client.get(url.clone()).headers(headers).send().await.map_err(explain)
    }

    /// Without a proxy, the client's resolver checks where a name leads.
    async fn allows(&self, url: &Url) -> Result<bool> {
        let rule = self.node.rule();
        let is_allowed = matches!(url.scheme(), "http" | "https") && rule.allows_host(url);
        if !(is_allowed && self.is_proxied) {
            return Ok(is_allowed);
        }
        let url = url.clone();
        self.node.run(async move { rule.allows_destination(&url).await }).await
    }
}

/// Takes the innermost cause, since the outermost holds the URL.
fn explain(error: reqwest::Error) -> Fault {
    let error = error.without_url();
    let mut cause: &dyn Error = &error;
    while let Some(source) = cause.source() {
        if source.is::<PrivateAddress>() {
            return Fault::Unusable(PrivateAddress.to_string());
        }
        cause = source;
    }
    Fault::Transient(format!("the connection to the site failed: {cause}"))
}
