//! Hosts and their addresses.

use std::net::{IpAddr, Ipv6Addr};
use url::Host;

/// `url` up to the end of its host and port.
pub(crate) fn origin_of(url: &str) -> Option<&str> {
    let start = url.find(':').filter(|&colon| url[colon..].starts_with("://"))? + 3;
    let length = memchr::memchr3(b'/', b'?', b'#', &url.as_bytes()[start..]).unwrap_or(url.len() - start);
    Some(&url[..start + length])
}

/// The host and port of `url`, which is all of it that a log may show. The rest is not parsed.
pub fn host_of(url: &str) -> Option<&str> {
    let origin = origin_of(url)?;
    origin.rsplit(['/', '@']).next()?.split('\\').next()
}

/// Whether `host` is this machine, by its name or address alone.
pub fn is_loopback(host: &Host<impl AsRef<str>>) -> bool {
    match host {
        Host::Domain(name) => is_localhost(name.as_ref()),
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.to_canonical().is_loopback(),
    }
}

pub(crate) fn is_localhost(name: &str) -> bool {
    name.trim_end_matches('.').rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case("localhost"))
}

/// What counts as one machine where limits go by address: an IPv4 address, or an IPv6 /64.
pub fn network_of(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        v4 => v4,
    }
}
