//! The URL of a node.

use crate::hosts::{is_localhost, is_loopback};
use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize, Serializer};
use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;
use tokio::net::lookup_host;
use url::{Host, Position, Url};

/// The URL of a node, to dial or to listen on. It is displayed without its credentials and query.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Endpoint(Url);

impl Endpoint {
    /// The whole URL.
    pub fn url(&self) -> &Url {
        &self.0
    }

    /// The scheme, which picks the transport.
    pub fn scheme(&self) -> &str {
        self.0.scheme()
    }

    /// Whether it is on this machine: it has no host, or a loopback one.
    pub fn is_local(&self) -> bool {
        self.host().is_none_or(|host| is_loopback(&host))
    }

    /// The addresses of its host. `localhost` and its subdomains are never left to DNS, as they count as local.
    pub async fn addresses(&self) -> Result<Vec<SocketAddr>> {
        let port = self.0.port_or_known_default().context("the URL has no port")?;
        let known: &[IpAddr] = match self.host().context("the URL has no host")? {
            Host::Ipv4(address) => &[address.into()],
            Host::Ipv6(address) => &[address.into()],
            Host::Domain(name) if is_localhost(name) => &[Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()],
            Host::Domain(name) => {
                let found = lookup_host((name, port)).await;
                return Ok(found.with_context(|| format!("cannot find the host {name}"))?.collect());
            }
        };
        Ok(known.iter().map(|&address| (address, port).into()).collect())
    }

    /// The URL standard reads an IPv4 address only under the web's own schemes, and takes it for a name elsewhere.
    fn host(&self) -> Option<Host<&str>> {
        self.0.host().map(|host| match host {
            Host::Domain(name) => name.parse().map_or(host, Host::Ipv4),
            address => address,
        })
    }

    /// Whether it is `embedded:`, the node inside the watchdog's own process.
    pub fn is_embedded(&self) -> bool {
        self.scheme() == "embedded"
    }

    /// The key of its entry in the welcome cache.
    pub(crate) fn welcome_key(&self) -> String {
        self.0.host_str().map_or_else(|| self.0.to_string(), str::to_lowercase)
    }
}

impl From<Url> for Endpoint {
    fn from(url: Url) -> Self {
        Self(url)
    }
}

impl FromStr for Endpoint {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        const EXAMPLE: &str = "write it like wss://node.example/mesh";
        let url = Url::parse(text).map_err(|error| anyhow!("not a URL ({error}); {EXAMPLE}"))?;
        let port_without_scheme =
            url.cannot_be_a_base() && url.path().starts_with(|first: char| first.is_ascii_digit());
        ensure!(!port_without_scheme, "`{}` has no scheme; {EXAMPLE}", Self(url));
        Ok(Self(url))
    }
}

impl TryFrom<String> for Endpoint {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", &self.0[..Position::BeforeUsername], &self.0[Position::BeforeHost..Position::AfterPath])
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Endpoint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
