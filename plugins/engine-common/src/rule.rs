//! The rule on private addresses, at the point where names become addresses.

use meshdog_core::protocol::reason;
use meshdog_core::video::{Outcome, Policy};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use std::fmt;
use std::net::IpAddr;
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

    /// For a connection that a proxy or a player will make: whether the host of `url` and all of its addresses
    /// are allowed. A name that is unknown here passes, since they may know it.
    pub async fn allows_destination(&self, url: &Url) -> bool {
        match url.domain() {
            _ if !self.allows_host(url) => false,
            Some(name) if self.is_enforced() => {
                let mut found = lookup_host((name, 0)).await.into_iter().flatten();
                found.all(|address| self.allows_address(address.ip()))
            }
            _ => true,
        }
    }
}

impl Resolve for AddressRule {
    fn resolve(&self, name: Name) -> Resolving {
        let rule = self.clone();
        Box::pin(async move {
            let found = lookup_host((name.as_str(), 0)).await?;
            let allowed: Vec<_> = found.filter(|it| rule.allows_address(it.ip())).collect();
            match allowed.is_empty() {
                true => Err(PrivateAddress.into()),
                false => Ok(Box::new(allowed.into_iter()) as Addrs),
            }
        })
    }
}

/// The rule forbade a connection.
#[derive(Clone, Copy, Debug)]
pub struct PrivateAddress;

impl fmt::Display for PrivateAddress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(
            "The URL leads to a private address, or away from http and https. \
             To allow private addresses, set policy.allow_private_addresses.",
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

    #[tokio::test]
    async fn a_name_resolves_to_allowed_addresses_only() {
        let resolve = |exempt| AddressRule { policy: Policy::default(), exempt }.resolve("localhost".parse().unwrap());
        assert!(resolve(None).await.is_err_and(|error| error.is::<PrivateAddress>()));
        let exempt = IpAddr::from([127, 0, 0, 1]);
        assert!(resolve(Some(exempt)).await.unwrap().all(|address| address.ip() == exempt));
    }
}
