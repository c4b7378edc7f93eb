//! The rule on private addresses, at the point where names become addresses.

use meshdog_core::protocol::reason;
use meshdog_core::video::{Outcome, Policy};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use std::net::{IpAddr, SocketAddr};
use std::{fmt, io};
use tokio::net::lookup_host;
use url::{Host, Url};

/// Which hosts an engine may reach. As an HTTP client's resolver, it hands out allowed addresses only.
#[derive(Clone, Debug)]
pub struct AddressRule {
    /// The process's policy.
    pub policy: Policy,
    /// One address that counts as public, so that a site on loopback can stand for the internet.
    pub exempt: Option<IpAddr>,
}

impl From<Policy> for AddressRule {
    fn from(policy: Policy) -> Self {
        Self { policy, exempt: None }
    }
}

impl AddressRule {
    /// Whether any address is refused.
    pub fn is_enforced(&self) -> bool {
        !self.policy.allow_private_addresses
    }

    /// Whether a connection may be made to `address`.
    pub fn allows_address(&self, address: IpAddr) -> bool {
        self.exempt == Some(address) || self.policy.allows_address(address)
    }

    /// Whether the host of `url` is allowed, judged without DNS.
    pub fn allows_host(&self, url: &Url) -> bool {
        match url.host() {
            Some(Host::Ipv4(address)) => self.allows_address(address.into()),
            _ => self.policy.allows_host(url),
        }
    }

    /// Those of `found`, the addresses of `host`, that may be connected to. It is an error if that leaves none,
    /// but a name that is unknown here passes, since a proxy or a player may know it.
    pub fn allowed_among(&self, host: &str, mut found: Vec<IpAddr>) -> Result<Vec<IpAddr>, PrivateAddress> {
        let is_allowed = if found.is_empty() {
            Url::parse(&format!("http://{host}")).is_ok_and(|url| self.allows_host(&url))
        } else {
            found.retain(|&address| self.policy.is_listed(host) || self.allows_address(address));
            !found.is_empty()
        };
        is_allowed.then_some(found).ok_or(PrivateAddress)
    }

    /// For a connection that a proxy or a player will make: whether the host of `url` has an allowed address.
    pub async fn allows_destination(&self, url: &Url) -> bool {
        match url.domain() {
            _ if !self.allows_host(url) => false,
            Some(name) if self.is_enforced() => {
                self.allowed_among(name, look_up(name).await.unwrap_or_default()).is_ok()
            }
            _ => true,
        }
    }
}

impl Resolve for AddressRule {
    fn resolve(&self, name: Name) -> Resolving {
        let rule = self.clone();
        Box::pin(async move {
            let allowed = rule.allowed_among(name.as_str(), look_up(name.as_str()).await?)?;
            Ok(Box::new(allowed.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}

async fn look_up(name: &str) -> io::Result<Vec<IpAddr>> {
    Ok(lookup_host((name, 0)).await?.map(|found| found.ip()).collect())
}

/// The rule forbade a connection.
#[derive(Clone, Copy, Debug)]
pub struct PrivateAddress;

impl fmt::Display for PrivateAddress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(
            "The URL leads to a private address, or away from http and https. \
             To allow a private host, list it in policy.allowed_private_hosts.",
        )
    }
}

impl std::error::Error for PrivateAddress {}

impl From<PrivateAddress> for Outcome {
    fn from(refusal: PrivateAddress) -> Self {
        Self::Refused { reason: reason::ADDRESS_REFUSED, message: refusal.to_string() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use meshdog_core::config::List;

    #[tokio::test]
    async fn a_name_resolves_to_allowed_addresses_only() {
        let resolve = |exempt| AddressRule { policy: Policy::default(), exempt }.resolve("localhost".parse().unwrap());
        assert!(resolve(None).await.is_err_and(|error| error.is::<PrivateAddress>()));
        let exempt = IpAddr::from([127, 0, 0, 1]);
        assert!(resolve(Some(exempt)).await.unwrap().all(|address| address.ip() == exempt));
    }

    #[test]
    fn a_name_keeps_its_public_addresses_and_a_listed_one_keeps_all() {
        let public = IpAddr::from([192, 0, 2, 1]);
        let private = IpAddr::from([10, 0, 0, 1]);
        let listed = vec!["nas.example".to_owned().try_into().unwrap()];
        let rule = AddressRule::from(Policy { allowed_private_hosts: List(listed), ..Policy::default() });
        for (case, host, found, allowed) in [
            ("both kinds", "a.example", vec![private, public], Some(vec![public])),
            ("only private", "a.example", vec![private], None),
            ("listed", "NAS.example.", vec![private], Some(vec![private])),
            ("unknown here", "a.example", vec![], Some(vec![])),
            ("unknown here, but local by its name", "a.localhost", vec![], None),
        ] {
            assert_eq!(rule.allowed_among(host, found).ok(), allowed, "{case}");
        }
    }
}
