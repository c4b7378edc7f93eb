//! Choosing an HTTP proxy, and opening a tunnel through it.

use crate::client;
use crate::trust::uses_tls;
use anyhow::{Context, Result, bail, ensure};
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use hyper_util::client::proxy::matcher::Matcher;
use meshdog_core::Endpoint;
use meshdog_core::config::Secret;
use meshdog_http::Io;
use url::Url;

pub enum Proxies {
    None,
    FromEnvironment,
    Configured(Box<Matcher>),
}

pub struct Proxy {
    /// Without credentials, so it may be shown.
    pub url: Url,
    credentials: Option<HeaderValue>,
}

impl Proxies {
    pub fn new(option: Option<Secret>) -> Result<Self> {
        let Some(text) = option.as_ref().map(Secret::expose) else {
            return Ok(Self::FromEnvironment);
        };
        if text.eq_ignore_ascii_case("none") {
            return Ok(Self::None);
        }
        let exceptions = std::env::var("NO_PROXY").or_else(|_| std::env::var("no_proxy"));
        let matcher = Url::parse(text).ok().filter(is_http).and_then(|url| {
            Matcher::builder().all(url.as_str()).no(exceptions.unwrap_or_default()).build_strict().ok()
        });
        let hint = r#"proxy: write it like "http://user:password@host:3128", or "none""#;
        Ok(Self::Configured(Box::new(matcher.context(hint)?)))
    }

    pub fn for_url(&self, url: &Url) -> Result<Option<Proxy>> {
        let scheme = if uses_tls(url) { "https" } else { "http" };
        let target = format!("{scheme}://{}", authority(url)).parse()?;
        let intercept = match self {
            Self::Configured(matcher) => matcher.intercept(&target),
            Self::FromEnvironment if !Endpoint::from(url.clone()).is_local() => Matcher::from_env().intercept(&target),
            _ => None,
        };
        let Some(intercept) = intercept else { return Ok(None) };
        let url = Url::parse(&intercept.uri().to_string()).context("the proxy's URL is invalid")?;
        ensure!(
            is_http(&url),
            r#"the environment names a {} proxy, which is not supported; set plugins.websocket.proxy to an HTTP proxy or to "none""#,
            url.scheme()
        );
        Ok(Some(Proxy { url, credentials: intercept.basic_auth().cloned() }))
    }
}

/// Asks the proxy at the other end of `io` to connect it to the host of `url`.
pub async fn tunnel(io: Box<dyn Io>, proxy: &Proxy, url: &Url) -> Result<Box<dyn Io>> {
    let target = authority(url);
    let mut headers = HeaderMap::from_iter([(HOST, target.as_str().try_into()?)]);
    headers.extend(proxy.credentials.clone().map(|value| (PROXY_AUTHORIZATION, value)));
    let reply = client::send(io, Method::CONNECT, &target, headers).await?;
    match reply.status() {
        status if status.is_success() => {
            let (io, early) = reply.upgraded().await?;
            ensure!(early.is_empty(), "what it connected to spoke first, so it is no node; check the URL's port");
            Ok(io)
        }
        status @ StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
            bail!("it answered {status}; check the user and password in its URL")
        }
        status => bail!("it answered {status}"),
    }
}

fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

fn authority(url: &Url) -> String {
    format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It runs itself again with the variables set, since the environment belongs to the whole process.
    #[test]
    fn the_environment_picks_a_proxy_except_for_loopback_and_no_proxy() {
        const NO_PROXY: &str = ".direct.invalid";
        if std::env::var("NO_PROXY").as_deref() != Ok(NO_PROXY) {
            let again = std::process::Command::new(std::env::current_exe().unwrap())
                .arg("the_environment_picks_a_proxy")
                .envs([("HTTP_PROXY", "plain.invalid:1"), ("NO_PROXY", NO_PROXY)])
                .env("HTTPS_PROXY", "http://me:pw@secure.invalid:2")
                .output();
            let report = String::from_utf8(again.unwrap().stdout).unwrap();
            return assert!(report.contains(" 1 passed"), "{report}");
        }
        let configured = Some("http://mine.invalid:3");
        for (option, url, expected) in [
            (None, "ws://node.invalid", Some("plain.invalid:1")),
            (None, "wss://node.invalid", Some("secure.invalid:2")),
            (None, "https://node.invalid", Some("secure.invalid:2")),
            (None, "wss://a.direct.invalid", None),
            (None, "ws://localhost", None),
            (None, "ws://127.0.0.2", None),
            (None, "wss://[::1]", None),
            (Some("None"), "wss://node.invalid", None),
            (configured, "ws://127.0.0.1", Some("mine.invalid:3")),
            (configured, "wss://a.direct.invalid", None),
        ] {
            let proxies = Proxies::new(option.map(Secret::from)).unwrap();
            let proxy = proxies.for_url(&url.parse().unwrap()).unwrap();
            assert_eq!(proxy.as_ref().map(|proxy| proxy.url.authority()), expected, "{url}");
        }
    }
}
