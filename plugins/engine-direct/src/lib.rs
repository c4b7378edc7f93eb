//! The engine `direct`: for a URL that already points at media, one small request stands in for an extraction.

mod sniff;

use meshdog_core::anyhow::{Context as _, bail, ensure};
use meshdog_core::config::{Secret, Span};
use meshdog_core::video::{Job, Media, Outcome, Player};
use meshdog_core::{Engine, Registry, Result, async_trait, tracing};
use meshdog_engine_common::{AddressRule, PrivateAddress, check_proxy, expiry_of, http_client, unity_refusal};
use reqwest::header::{CONTENT_TYPE, LOCATION, RANGE};
use reqwest::{Client, Response, redirect};
use serde::{Deserialize, Serialize};
use sniff::{Kind, Stream};
use tokio::sync::OnceCell;
use url::Url;

const MAX_REDIRECTS: usize = 10;

/// Adds the engine `direct`.
pub fn register(registry: &mut Registry) {
    registry.engine("direct", "Answers URLs that already point at media", |options, context| {
        Direct::new(options, context.policy().into())
    });
}

/// `[plugins.direct]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// How long a site has to answer before the URL goes to the next engine.
    pub timeout: Span,
    /// An HTTP or SOCKS proxy.
    pub proxy: Option<Secret>,
}

impl Default for Options {
    fn default() -> Self {
        Self { timeout: Span::secs(4), proxy: None }
    }
}

/// The engine.
pub struct Direct {
    options: Options,
    rule: AddressRule,
    client: OnceCell<Client>,
}

impl Direct {
    /// An engine that reaches only what `rule` allows.
    pub fn new(options: Options, rule: AddressRule) -> Result<Self> {
        check_proxy(options.proxy.as_ref())?;
        Ok(Self { options, rule, client: OnceCell::new() })
    }

    async fn client(&self) -> Result<&Client> {
        let build = || {
            // Jobs seldom share a site, and a pool would grow with every host that clients name.
            let builder = Client::builder().pool_max_idle_per_host(0);
            let builder = builder.no_proxy().redirect(redirect::Policy::none());
            match &self.options.proxy {
                None => http_client(builder.dns_resolver(self.rule.clone()), None),
                proxy => http_client(builder, proxy.as_ref()),
            }
        };
        self.client.get_or_try_init(build).await
    }

    /// Asks for the first `length` bytes of `url`, and holds each redirect to the rule.
    async fn open(&self, mut url: Url, length: usize) -> Result<Response> {
        for _ in 0..=MAX_REDIRECTS {
            let is_allowed = match self.options.proxy {
                Some(_) => self.rule.allows_destination(&url).await,
                None => self.rule.allows_host(&url),
            };
            ensure!(is_allowed && matches!(url.scheme(), "http" | "https"), PrivateAddress);
            let request = self.client().await?.get(url.clone());
            let mut response = request.header(RANGE, format!("bytes=0-{}", length - 1)).send().await?;
            match response.headers().get(LOCATION) {
                Some(next) if response.status().is_redirection() => {
                    url = url.join(&String::from_utf8_lossy(next.as_bytes()))?;
                }
                _ => {
                    // The response's own URL has lost any user name and password.
                    response.extensions_mut().insert(url);
                    return Ok(response);
                }
            }
        }
        bail!("too many redirects")
    }

    async fn examine(&self, job: &Job, kind: Kind) -> Result<Outcome> {
        let length = kind.bytes_needed();
        let mut response = self.open(job.url.clone(), length).await?;
        if !response.status().is_success() {
            return Ok(pass(format!("The site answered {}.", response.status())));
        }
        let url = response.extensions_mut().remove::<Url>().context("no URL")?;
        let size = whole_size(&response);
        let mut start = Vec::new();
        while start.len() < length
            && let Some(chunk) = response.chunk().await?
        {
            start.extend_from_slice(&chunk);
        }
        let content_type = header(&response, CONTENT_TYPE.as_str()).unwrap_or_default();
        Ok(match kind.identify(&start, content_type) {
            Some(stream) => answer(job, url, stream, size),
            None => pass("The URL is named like a media file, but holds something else."),
        })
    }
}

#[async_trait]
impl Engine for Direct {
    async fn resolve(&self, job: &Job) -> Outcome {
        let Some(kind) = Kind::of(&job.url) else { return Outcome::Pass(None) };
        match tokio::time::timeout(self.options.timeout.0, self.examine(job, kind)).await {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(error)) if error.chain().any(|cause| cause.is::<PrivateAddress>()) => PrivateAddress.into(),
            Ok(Err(error)) => {
                tracing::debug!("direct could not read {}: {error:#}", job.url);
                pass("The site could not be reached, or its answer could not be read.")
            }
            Err(_) => pass("The site did not answer in time."),
        }
    }
}

fn answer(job: &Job, url: Url, stream: Stream, size: Option<u64>) -> Outcome {
    let Stream { protocol, container, heights } = stream;
    if !job.protocols.iter().any(|accepted| accepted == protocol) {
        return match job.player {
            Player::Unity if protocol != "http" => unity_refusal(),
            _ => pass(format!("The stream is {protocol}, which the player does not accept.")),
        };
    }
    let tallest = heights.iter().copied().max();
    let is_too_tall = tallest.zip(job.max_height).is_some_and(|(height, cap)| height > cap);
    let has_a_wish = job.max_height.is_some() || job.selector.is_some();
    let has_a_choice = heights.iter().any(|&height| Some(height) != tallest);
    if is_too_tall || (has_a_wish && has_a_choice) {
        return pass("The playlist needs a height chosen, which takes the engine ytdlp.");
    }
    Outcome::from(Media {
        expires_at: expiry_of(&url),
        url: url.into(),
        container: Some(container.into()),
        protocol: Some(protocol.into()),
        bytes_estimate: size.filter(|_| protocol == "http"),
        height: tallest,
        ..Media::default()
    })
}

fn pass(why: impl Into<String>) -> Outcome {
    Outcome::Pass(Some(why.into()))
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn whole_size(response: &Response) -> Option<u64> {
    match header(response, "content-range") {
        Some(range) => range.rsplit('/').next()?.parse().ok(),
        None => response.content_length(),
    }
}
