//! The client's side: discovery and the upgrade.

use crate::client::{self, Reply};
use crate::connect::Connector;
use crate::link::link;
use crate::reader::Framing;
use crate::trust::uses_tls;
use crate::upgrade;
use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, HOST, LOCATION, USER_AGENT};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use meshdog_core::{Connection, Endpoint};
use percent_encoding::percent_decode_str;
use std::sync::Once;
use url::{Position, Url};

const AGENT: &str = concat!("meshdog/", env!("CARGO_PKG_VERSION"));

pub struct Dialler {
    connector: Connector,
    /// The configured headers.
    headers: HeaderMap,
    headers_withheld: Once,
}

impl Dialler {
    pub fn new(connector: Connector, headers: HeaderMap) -> Self {
        Self { connector, headers, headers_withheld: Once::new() }
    }

    /// Asks an http(s) URL which node to dial.
    pub async fn discover(&self, endpoint: &Endpoint) -> Result<Endpoint> {
        let asked = endpoint.url();
        let response = self.get(asked, self.headers_for(asked)?).await?;
        let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
        let location = location.with_context(|| {
            format!(
                "discovery got {}, not a redirect; to dial this address itself, write {}://",
                response.status(),
                socket_scheme(asked)
            )
        })?;
        let target = asked.join(&String::from_utf8_lossy(location.as_bytes()));
        node_named_by(&target.context("discovery was redirected to an invalid URL")?, asked)
    }

    pub async fn upgrade(&self, endpoint: Endpoint, offer: HeaderMap, max_message_bytes: usize) -> Result<Connection> {
        let url = upgrade::url(&endpoint);
        let mut request = self.headers_for(&url)?;
        let may_send = !offer.contains_key(AUTHORIZATION) || self.connector.is_private(&url)?;
        ensure!(may_send, "the token would leave this machine unencrypted; use wss://, or no proxy for this host");
        request.extend(offer);
        upgrade::request(&mut request)?;
        let response = self.get(&url, request.clone()).await?;
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            let hint = match response.status().as_u16() {
                300..=399 => "a redirect is followed only from an http:// or https:// URL",
                401 | 403 => "check the token, and any headers that a proxy in front of it needs",
                500.. => "the node, or a proxy in front of it, is failing",
                _ => "this is not a node's address; check the URL's host and path",
            };
            return Err(response.refusal(hint).await.into());
        }
        let headers = response.headers().clone();
        upgrade::check_answer(&headers, &request)?;
        let framing = Framing { is_client: true, deflate: upgrade::agrees_on_deflate(&headers), max_message_bytes };
        let (io, early) = response.upgraded().await?;
        Ok(Connection { endpoint, headers, link: link(io, &early, framing) })
    }

    async fn get(&self, url: &Url, headers: HeaderMap) -> Result<Reply> {
        let target = &url[Position::BeforePath..Position::AfterQuery];
        client::send(self.connector.connect(url).await?, Method::GET, target, headers).await
    }

    /// The headers of any request to `url`. Secrets leave this machine only encrypted.
    fn headers_for(&self, url: &Url) -> Result<HeaderMap> {
        let host = url[Position::BeforeHost..Position::AfterPort].try_into()?;
        let mut headers = HeaderMap::from_iter([(HOST, host), (USER_AGENT, HeaderValue::from_static(AGENT))]);
        let endpoint = Endpoint::from(url.clone());
        let is_private = self.connector.is_private(url)?;
        if is_private {
            headers.extend(self.headers.clone());
        } else if !self.headers.is_empty() {
            self.headers_withheld.call_once(|| {
                tracing::warn!(
                    "plugins.websocket.headers are not sent to {endpoint}, which is not encrypted; use wss://"
                );
            });
        }
        if let Some(credentials) = basic_credentials(url) {
            ensure!(is_private, "the URL's credentials would travel unencrypted; use wss://");
            headers.insert(AUTHORIZATION, credentials);
        }
        Ok(headers)
    }
}

fn basic_credentials(url: &Url) -> Option<HeaderValue> {
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let decoded: Vec<u8> = percent_decode_str(&pair).collect();
    (pair != ":").then(|| format!("Basic {}", BASE64_STANDARD.encode(decoded)))?.try_into().ok()
}

fn socket_scheme(asked: &Url) -> &'static str {
    if uses_tls(asked) { "wss" } else { "ws" }
}

/// A redirect gives only the host and port, so it can neither drop TLS nor leave the domain that was asked.
fn node_named_by(target: &Url, asked: &Url) -> Result<Endpoint> {
    let host = target.host_str().context("discovery was redirected to a URL without a host")?;
    let domain = asked.host_str().unwrap_or_default();
    let mut node: Url = format!("{}://{host}/mesh", socket_scheme(asked)).parse()?;
    let is_subdomain = node.domain().zip(asked.domain()).is_some_and(|(name, parent)| {
        let name = name.trim_end_matches('.');
        let parent = parent.trim_end_matches('.');
        name.strip_suffix(parent).is_some_and(|label| label.is_empty() || label.ends_with('.'))
    });
    ensure!(
        is_subdomain || node.host() == asked.host(),
        "discovery named {host}, which is not a subdomain of {domain}; if you trust it, list it in upstream.urls"
    );
    node.set_port(target.port()).ok();
    Ok(node.into())
}

#[cfg(test)]
#[tokio::test]
async fn a_token_for_a_local_node_is_not_sent_through_a_remote_proxy() {
    let dialler = Dialler::new(Connector::new(Some("http://proxy.invalid:1".into()), None).unwrap(), HeaderMap::new());
    let offer = HeaderMap::from_iter([(AUTHORIZATION, HeaderValue::from_static("Bearer a"))]);
    let refused = dialler.upgrade("ws://127.0.0.9:1".parse().unwrap(), offer, 1).await.err().unwrap();
    assert!(refused.to_string().contains("unencrypted"), "{refused}");
}
