//! Which addresses a URL may lead to.

use crate::ascii;
use crate::config::List;
use crate::context::Context;
use crate::hosts::{is_localhost, origin_of};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use url::{Host, Position, Url};

/// Other players choose the URLs that a client resolves, so by default none may lead into the local network.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// Lifts the rule on private addresses, and no other.
    pub allow_private_addresses: bool,
    /// Lifts it for these hosts alone.
    pub allowed_private_hosts: List<PrivateHost>,
}

impl Policy {
    /// The policy that allows every address.
    pub fn open() -> Self {
        Self { allow_private_addresses: true, ..Self::default() }
    }

    /// Whether the host `name` is listed, and so may lead to any address.
    pub fn is_listed(&self, name: &str) -> bool {
        let name = name.trim_end_matches('.');
        let is_it = |host: &PrivateHost| matches!(host, PrivateHost::Name(listed) if listed.eq_ignore_ascii_case(name));
        self.allowed_private_hosts.iter().any(is_it)
    }

    /// Whether a connection may be made to `address`.
    pub fn allows_address(&self, address: IpAddr) -> bool {
        let holds_it =
            |host: &PrivateHost| matches!(host, PrivateHost::Network(it) if it.contains(&address.to_canonical()));
        self.allow_private_addresses || !is_private(address) || self.allowed_private_hosts.iter().any(holds_it)
    }

    /// Whether the host of `url` is allowed, judged without DNS.
    pub fn allows_host(&self, url: &Url) -> bool {
        match url.host() {
            Some(Host::Ipv4(address)) => self.allows_address(address.into()),
            Some(Host::Ipv6(address)) => self.allows_address(address.into()),
            Some(Host::Domain(name)) => {
                !is_localhost(name) || self.is_listed(name) || self.allows_address(Ipv4Addr::LOCALHOST.into())
            }
            None => false,
        }
    }

    /// Checks a URL before a player is given it. The error says what is wrong with it.
    pub fn check_playable(&self, url: &str) -> Result<(), &'static str> {
        if !ascii::is_printable(url) && url.contains(char::is_control) {
            return Err("it holds a control character");
        }
        // Parsers disagree on where the host ends if slashes are missing or turned round, so only the plain
        // form passes. The rest of a signed URL is long, and cannot change the host.
        let origin = origin_of(url).filter(|origin| !origin.contains(['\\', ' ']));
        let parsed = origin.and_then(|origin| Url::parse(origin).ok());
        match parsed {
            Some(parsed) if !matches!(&parsed[..Position::AfterScheme], "http" | "https") => {
                Err("it is not http or https")
            }
            Some(parsed) if self.allows_host(&parsed) => Ok(()),
            Some(_) => Err("it names a private host that policy.allowed_private_hosts does not list"),
            None => Err("it is not an http or https URL"),
        }
    }
}

/// A private host that may be reached all the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum PrivateHost {
    /// This name, wherever it leads.
    Name(String),
    /// These addresses, under any name.
    Network(IpNet),
}

impl TryFrom<String> for PrivateHost {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        let text = text.trim();
        if let Ok(network) = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from)) {
            return Ok(Self::Network(network));
        }
        match Host::parse(text.trim_end_matches('.')) {
            Ok(Host::Domain(name)) if !name.contains('*') => Ok(Self::Name(name)),
            Ok(Host::Ipv6(address)) => Ok(Self::Network(IpAddr::from(address).into())),
            _ => anyhow::bail!(
                "`{text}` is not a name, an address or a network such as 10.0.0.0/8; give no scheme or port"
            ),
        }
    }
}

impl From<PrivateHost> for String {
    fn from(host: PrivateHost) -> Self {
        match host {
            PrivateHost::Name(name) => name,
            PrivateHost::Network(network) => network.to_string(),
        }
    }
}

impl Context {
    /// Which addresses a URL may lead to.
    pub fn policy(&self) -> Policy {
        self.get().cloned().unwrap_or_default()
    }
}

/// The address that `url` plays from, if it names one: the `ip` in its query, or in its path as `/ip/…/`.
pub fn bound_address(url: &str) -> Option<IpAddr> {
    memchr::memmem::find_iter(url.as_bytes(), "ip").find_map(|at| {
        let marks = (url.as_bytes().get(at.checked_sub(1)?)?, url.as_bytes().get(at + 2)?);
        let rest = url.get(at + 3..).filter(|_| matches!(marks, (b'?' | b'&', b'=') | (b'/', b'/')))?;
        // The longest address, with its colons escaped, is shorter than this.
        let value = rest[..rest.floor_char_boundary(64)].split(['&', '/', '#', '?']).next()?;
        let address = value.parse().or_else(|_| value.to_ascii_lowercase().replace("%3a", ":").parse::<IpAddr>());
        address.ok().filter(|address| !address.is_unspecified())
    })
}

fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => {
            let [first, second, ..] = address.octets();
            let this_network = first == 0;
            let shared = first == 100 && second & 0xc0 == 64;
            this_network || shared || address.is_loopback() || address.is_private() || address.is_link_local()
        }
        IpAddr::V6(address) => match embedded_v4(address) {
            Some(inner) => is_private(inner.into()),
            None => address.is_unique_local() || address.is_unicast_link_local(),
        },
    }
}

/// The IPv4 address inside a mapped, compatible or NAT64 one. `::` and `::1` fall in 0.0.0.0/8.
fn embedded_v4(address: Ipv6Addr) -> Option<Ipv4Addr> {
    match address.segments() {
        [0x64, 0xff9b, 0, 0, 0, 0, ..] => Some(Ipv4Addr::from_bits(address.to_bits() as u32)),
        _ => address.to_ipv4(),
    }
}
