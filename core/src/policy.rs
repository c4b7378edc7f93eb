//! Which addresses a URL may lead to.

use crate::ascii;
use serde::{Deserialize, Serialize};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use url::{Host, Position, Url};

/// Other players choose the URLs that a client resolves, so by default none may lead into the local network.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// Lifts the rule on private addresses, and no other.
    pub allow_private_addresses: bool,
}

impl Policy {
    /// Whether a connection may be made to `address`.
    pub fn allows_address(&self, address: IpAddr) -> bool {
        self.allow_private_addresses || !is_private(address)
    }

    /// Whether the host of `url` is allowed, judged without DNS.
    pub fn allows_host(&self, url: &Url) -> bool {
        match url.host() {
            Some(Host::Ipv4(address)) => self.allows_address(address.into()),
            Some(Host::Ipv6(address)) => self.allows_address(address.into()),
            Some(Host::Domain(name)) => self.allow_private_addresses || !is_localhost(name),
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
            Some(_) => Err("it names a private host"),
            None => Err("it is not an http or https URL"),
        }
    }
}

/// `url` up to the end of its host and port.
fn origin_of(url: &str) -> Option<&str> {
    let start = url.find(':').filter(|&colon| url[colon..].starts_with("://"))? + 3;
    let length = memchr::memchr3(b'/', b'?', b'#', &url.as_bytes()[start..]).unwrap_or(url.len() - start);
    Some(&url[..start + length])
}

/// The host and port of `url`, which is all of it that a log may show.
pub fn host_of(url: &str) -> Option<&str> {
    let origin = origin_of(url)?;
    origin.rsplit(['/', '@']).next()?.split('\\').next()
}

/// The address that `url` plays from, if it names one: the `ip` in its query, or in its path as `/ip/…/`.
pub fn bound_address(url: &str) -> Option<&str> {
    memchr::memmem::find_iter(url.as_bytes(), "ip").find_map(|at| {
        let marks = (url.as_bytes().get(at.checked_sub(1)?)?, url.as_bytes().get(at + 2)?);
        matches!(marks, (b'?' | b'&', b'=') | (b'/', b'/')).then(|| url[at + 3..].split(['&', '/', '#']).next())?
    })
}

pub(crate) fn is_localhost(name: &str) -> bool {
    name.trim_end_matches('.').rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case("localhost"))
}

fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => {
            let [first, second, ..] = address.octets();
            let (this_network, shared) = (first == 0, first == 100 && second & 0xc0 == 64);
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
