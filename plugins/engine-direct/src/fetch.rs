//! Reads the start of a URL, and holds each redirect to the address rule.

use meshdog_core::Result;
use meshdog_core::anyhow::{bail, ensure};
use meshdog_core::config::Secret;
use meshdog_engine_common::{AddressRule, PrivateAddress, check_proxy, http_client};
use reqwest::header::{
    CACHE_CONTROL, CONTENT_RANGE, CONTENT_TYPE, HeaderName, LOCATION, RANGE, SET_COOKIE, USER_AGENT,
};
use reqwest::{Client, Response, StatusCode, redirect};
use tokio::sync::OnceCell;
use url::Url;

const MAX_REDIRECTS: usize = 10;

/// As yt-dlp calls itself, since some hosts show an unknown program something else.
pub const BROWSER: &str =
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/146.0.0.0 Safari/537.36";

/// The first bytes that a URL leads to.
pub struct Start {
    /// After redirects, with any user name and password.
    pub url: Url,
    pub status: StatusCode,
    pub content_type: String,
    pub bytes: Vec<u8>,
    pub whole_size: Option<u64>,
    /// Whether each redirect was permanent, and no response forbade keeping it.
    pub may_store: bool,
    /// Whether a redirect set a cookie, with which the site might have shown something else.
    pub has_skipped_cookie: bool,
}

pub struct Fetcher {
    proxy: Option<Secret>,
    rule: AddressRule,
    client: OnceCell<Client>,
}

impl Fetcher {
    pub fn new(proxy: Option<Secret>, rule: AddressRule) -> Result<Self> {
        check_proxy(proxy.as_ref())?;
        Ok(Self { proxy, rule, client: OnceCell::new() })
    }

    /// Reads `length` bytes, or a little more.
    pub async fn start_of(&self, mut url: Url, length: usize) -> Result<Start> {
        let mut may_store = true;
        let mut has_skipped_cookie = false;
        for _ in 0..=MAX_REDIRECTS {
            let mut response = self.get(&url, length).await?;
            let status = response.status();
            may_store &= !forbids_storing(&response);
            if let Some(next) = response.headers().get(LOCATION).filter(|_| status.is_redirection()) {
                may_store &= matches!(status, StatusCode::MOVED_PERMANENTLY | StatusCode::PERMANENT_REDIRECT);
                has_skipped_cookie |= response.headers().contains_key(SET_COOKIE);
                url = url.join(&String::from_utf8_lossy(next.as_bytes()))?;
                continue;
            }
            let content_type = header(&response, CONTENT_TYPE).unwrap_or_default().into();
            let whole_size = whole_size(&response);
            let mut bytes = Vec::new();
            while status.is_success()
                && bytes.len() < length
                && let Some(chunk) = response.chunk().await?
            {
                bytes.extend_from_slice(&chunk);
            }
            return Ok(Start { url, status, content_type, bytes, whole_size, may_store, has_skipped_cookie });
        }
        bail!("too many redirects")
    }

    async fn get(&self, url: &Url, length: usize) -> Result<Response> {
        let is_allowed = match self.proxy {
            Some(_) => self.rule.allows_destination(url).await,
            None => self.rule.allows_host(url),
        };
        ensure!(is_allowed && matches!(url.scheme(), "http" | "https"), PrivateAddress);
        let request = self.client().await?.get(url.clone()).header(USER_AGENT, BROWSER);
        Ok(request
            .header(RANGE, format!("bytes=0-{}", length - 1))
            .send()
            .await
            .map_err(|error| error.without_url())?)
    }

    async fn client(&self) -> Result<&Client> {
        let build = || {
            // Jobs seldom share a site, and a pool would grow with every host that clients name.
            let builder = Client::builder().pool_max_idle_per_host(0);
            let builder = builder.no_proxy().redirect(redirect::Policy::none());
            match &self.proxy {
                None => http_client(builder.dns_resolver(self.rule.clone()), None),
                proxy => http_client(builder, proxy.as_ref()),
            }
        };
        self.client.get_or_try_init(build).await
    }
}

fn header(response: &Response, name: HeaderName) -> Option<&str> {
    response.headers().get(name)?.to_str().ok()
}

fn forbids_storing(response: &Response) -> bool {
    let values = response.headers().get_all(CACHE_CONTROL).iter().filter_map(|value| value.to_str().ok());
    let mut directives = values.flat_map(|value| value.split(',')).map(str::trim);
    directives.any(|given| ["no-store", "no-cache", "max-age=0"].iter().any(|it| it.eq_ignore_ascii_case(given)))
}

fn whole_size(response: &Response) -> Option<u64> {
    match header(response, CONTENT_RANGE) {
        Some(range) => range.rsplit('/').next()?.parse().ok(),
        None => response.content_length(),
    }
}
