//! `[plugins.gateway]`.

use crate::cache::disk::Disk;
use bytesize::ByteSize;
use meshdog_core::anyhow::{anyhow, ensure};
use meshdog_core::config::{Secret, Span, UserPath};
use meshdog_core::{Context, Error, Result, Role};
use serde::{Deserialize, Serialize};
use std::net::SocketAddr;
use std::num::NonZeroU16;
use url::Url;

const SHORTEST_SECRET: usize = 16;
const LEAST_BANDWIDTH: ByteSize = ByteSize::kib(16);
/// A smaller cache would drop what was read ahead before it is played.
const SMALLEST_CACHE: ByteSize = ByteSize::mib(1);

/// `[plugins.gateway]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// Whether it may serve at all.
    pub enabled: bool,
    /// Where it serves. Without it a watchdog takes a free loopback port at first need, and a node serves no media.
    pub listen: Option<Listen>,
    /// What its URLs start with, where players do not reach it at `listen`.
    pub public_url: Option<Url>,
    /// The certificate chain, in PEM, for TLS on `listen`.
    pub cert_file: Option<UserPath>,
    /// The certificate's private key, in PEM.
    pub key_file: Option<UserPath>,
    /// What its URLs are sealed with. The nodes of a fleet share it. Without it one is made and kept in `data_dir`.
    pub secret: Option<Secret>,
    /// How long a URL plays.
    pub url_lifetime: Span,
    /// Where downloaded media is kept.
    pub cache_dir: Option<UserPath>,
    /// How much of it is kept. With zero, nothing is written to disk.
    pub cache_size: ByteSize,
    /// How much it does at once.
    pub limits: Limits,
}

/// Where a gateway serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Listen {
    /// On a port of its own.
    Address(SocketAddr),
    /// On the node's `ws://` and `wss://` listeners, under the path of `public_url`.
    Node,
}

/// `[plugins.gateway.limits]`. A client is one IPv4 address or IPv6 /64, and a stream is one client's viewing of one
/// video. A gateway that serves only its own machine applies only `downloads`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Streams of all clients.
    pub streams: NonZeroU16,
    /// Streams of one client.
    pub streams_per_client: NonZeroU16,
    /// Bytes a second to one client.
    pub bandwidth_per_client: ByteSize,
    /// Downloads from sites that run at once. The rest wait.
    pub downloads: NonZeroU16,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            enabled: true,
            listen: None,
            public_url: None,
            cert_file: None,
            key_file: None,
            secret: None,
            url_lifetime: Span::secs(24 * 3600),
            cache_dir: None,
            cache_size: ByteSize::gib(1),
            limits: Limits::default(),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        let count = |count| NonZeroU16::new(count).unwrap_or(NonZeroU16::MIN);
        Self {
            streams: count(1024),
            streams_per_client: count(16),
            bandwidth_per_client: ByteSize::mib(16),
            downloads: count(64),
        }
    }
}

impl Options {
    /// Whether players on other machines can reach it.
    pub(crate) fn is_hosted(&self) -> bool {
        self.public_url.is_some() || matches!(self.listen, Some(Listen::Address(it)) if !it.ip().is_loopback())
    }

    /// On Windows any program can write to `state_dir`, and could have a player open media of its own making.
    pub(crate) fn disk(&self, context: &Context) -> Disk {
        let parent = if cfg!(windows) { &context.data_dir } else { &context.state_dir };
        Disk::new(self.cache_dir.clone().map_or_else(|| parent.join("media"), |folder| folder.0), self.cache_size.0)
    }

    /// The options as they apply in `role`. One file may serve both roles, and a watchdog never hosts.
    pub(crate) fn checked(self, role: Role) -> Result<Self> {
        self.check()?;
        let is_for_a_node = self.is_hosted() || self.cert_file.is_some();
        Ok(match role {
            Role::Watchdog if is_for_a_node => {
                Self { listen: None, public_url: None, cert_file: None, key_file: None, ..self }
            }
            Role::Watchdog => self,
            Role::Node => Self { enabled: self.enabled && self.listen.is_some(), ..self },
        })
    }

    fn check(&self) -> Result<()> {
        ensure!(
            self.cert_file.is_some() == self.key_file.is_some(),
            "give both `cert_file` and `key_file`, or neither"
        );
        ensure!(
            self.secret.as_ref().is_none_or(|secret| secret.expose().len() >= SHORTEST_SECRET),
            "`secret` must have at least {SHORTEST_SECRET} characters; `openssl rand -hex 32` makes a good one"
        );
        ensure!(
            self.cache_size.0 == 0 || self.cache_size >= SMALLEST_CACHE,
            r#"`cache_size` must be 0 or at least {SMALLEST_CACHE}; write it like "2 GiB""#
        );
        ensure!(
            self.limits.bandwidth_per_client >= LEAST_BANDWIDTH,
            r#"`limits.bandwidth_per_client` must be at least {LEAST_BANDWIDTH}; write the bytes a second like "4 MiB""#
        );
        if let Some(url) = &self.public_url {
            let has_extras = url.query().or(url.fragment()).or(url.password()).is_some() || !url.username().is_empty();
            ensure!(
                matches!(url.scheme(), "http" | "https") && !has_extras,
                "`public_url` must be like https://node.example/media/, with no query or user name"
            );
            ensure!(
                self.listen.is_some(),
                r#"`public_url` needs `listen`: an address like "127.0.0.1:7430", or "node""#
            );
        }
        let needs_public_url = match self.listen {
            Some(Listen::Address(address)) => address.ip().is_unspecified() || self.cert_file.is_some(),
            Some(Listen::Node) => true,
            None => false,
        };
        ensure!(!needs_public_url || self.public_url.is_some(), "set `public_url` to where players reach `listen`");
        ensure!(
            self.cert_file.is_none() || matches!(self.listen, Some(Listen::Address(_))),
            "`cert_file` is for a port of the gateway's own; set `listen` to an address"
        );
        Ok(())
    }
}

impl TryFrom<String> for Listen {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let mistake = |_| anyhow!(r#"`{text}` is neither an address like "127.0.0.1:7430" nor "node""#);
        match text.trim().to_lowercase().as_str() {
            "node" => Ok(Self::Node),
            address => address.replace("localhost:", "127.0.0.1:").parse().map(Self::Address).map_err(mistake),
        }
    }
}

impl From<Listen> for String {
    fn from(listen: Listen) -> Self {
        match listen {
            Listen::Address(address) => address.to_string(),
            Listen::Node => "node".into(),
        }
    }
}
