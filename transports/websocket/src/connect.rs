//! Opening a connection: DNS, TCP, a proxy's tunnel and TLS.

use crate::proxy::{self, Proxies};
use crate::trust::{Trust, uses_tls};
use anyhow::{Context, Result};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use meshdog_core::Endpoint;
use meshdog_core::config::{Secret, UserPath};
use meshdog_http::Io;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;
use tokio::net::TcpStream;
use url::Url;

/// How long an address has before the next is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);

pub struct Connector {
    proxies: Proxies,
    trust: Trust,
}

impl Connector {
    pub fn new(proxy: Option<Secret>, ca_file: Option<UserPath>) -> Result<Self> {
        Ok(Self { proxies: Proxies::new(proxy)?, trust: Trust::new(ca_file.map(|path| path.0)) })
    }

    /// A connection on which to send requests for `url`.
    pub async fn connect(&self, url: &Url) -> Result<Box<dyn Io>> {
        let io = match self.proxies.for_url(url)? {
            None => open_tcp(url).await?,
            Some(proxy) => async {
                let to_proxy = open_tcp(&proxy.url).await?;
                proxy::tunnel(self.secure(to_proxy, &proxy.url).await?, &proxy, url).await
            }
            .await
            .with_context(|| format!("through the proxy {}", proxy.url.authority()))?,
        };
        self.secure(io, url).await
    }

    /// Whether what is sent to `url` is encrypted or stays on this machine, even by way of a proxy.
    pub fn is_private(&self, url: &Url) -> Result<bool> {
        let is_local = |url: &Url| Endpoint::from(url.clone()).is_local();
        Ok(uses_tls(url) || is_local(url) && self.proxies.for_url(url)?.is_none_or(|proxy| is_local(&proxy.url)))
    }

    async fn secure(&self, io: Box<dyn Io>, url: &Url) -> Result<Box<dyn Io>> {
        Ok(if uses_tls(url) { Box::new(self.trust.connect(io, url).await?) } else { io })
    }
}

async fn open_tcp(url: &Url) -> Result<Box<dyn Io>> {
    let stream =
        race(alternate_families(Endpoint::from(url.clone()).addresses().await?)).await.context("cannot connect")?;
    stream.set_nodelay(true)?;
    Ok(Box::new(stream))
}

/// Keeps the system's order within each family, so that a broken IPv6 route costs one head start.
fn alternate_families(addresses: Vec<SocketAddr>) -> Vec<SocketAddr> {
    let mut seen = [0, 0];
    let mut ranked: Vec<_> = (addresses.into_iter())
        .map(|address| {
            let rank = &mut seen[usize::from(address.is_ipv6())];
            *rank += 1;
            (*rank, address)
        })
        .collect();
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked.into_iter().map(|(_, address)| address).collect()
}

async fn race(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let mut untried = addresses.into_iter();
    let mut attempts = FuturesUnordered::new();
    let mut first_error = None;
    loop {
        attempts.extend(untried.next().map(TcpStream::connect));
        tokio::select! {
            outcome = attempts.next() => match outcome {
                Some(Ok(stream)) => return Ok(stream),
                Some(Err(error)) => first_error = first_error.or(Some(error)),
                None => return Err(first_error.unwrap_or(io::ErrorKind::AddrNotAvailable.into())),
            },
            () = tokio::time::sleep(HEAD_START), if untried.len() > 0 => {}
        }
    }
}
