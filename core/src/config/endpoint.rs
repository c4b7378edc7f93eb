//! The URL of a node.

use crate::hosts::is_localhost;
use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize, Serializer};
use std::fmt;
use std::str::FromStr;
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
        match self.0.host() {
            None => true,
            Some(Host::Domain(name)) => is_localhost(name),
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        }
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
