//! What meshdog's engines share. It is a library, not a plugin.

mod expiry;
mod rule;
#[cfg(feature = "testkit")]
pub mod testkit;

pub use expiry::{expiry_of, uncached};
pub use rule::{AddressRule, PrivateAddress};

use meshdog_core::Result;
use meshdog_core::anyhow::ensure;
use meshdog_core::config::Secret;
use meshdog_core::protocol::reason;
use meshdog_core::video::{Delivery, Job, Outcome, bound_address};
use reqwest::{Client, ClientBuilder, Proxy};
use url::Url;

/// The answer for the Unity player when only HLS or DASH exists.
pub fn unity_refusal() -> Outcome {
    Outcome::Refused {
        reason: reason::UNITY_UNSUPPORTED_FORMAT,
        message: "This video exists only as HLS or DASH, which the Unity player cannot read. \
                  Switch the player to AVPro (stream mode)."
            .into(),
    }
}

/// Whether `url` plays only from the address that resolved it, and the player has another.
pub fn is_bound_elsewhere(url: &str, job: &Job, is_proxied: bool) -> bool {
    (is_proxied || job.delivery == Delivery::RemoteGateway) && bound_address(url).is_some()
}

/// The last part of the path of `url`. Where nothing else names a video, this outlasts hosts and signatures.
pub fn file_name(url: &str) -> &str {
    url.split(['?', '#']).next().and_then(|path| path.rsplit('/').next()).unwrap_or(url)
}

/// Checks a `proxy` option. The error does not repeat it, since it may hold a password.
pub fn check_proxy(proxy: Option<&Secret>) -> Result<()> {
    const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];
    let is_valid = |url: Url| url.has_host() && SCHEMES.contains(&url.scheme());
    ensure!(
        proxy.is_none_or(|proxy| Url::parse(proxy.expose()).is_ok_and(is_valid)),
        "`proxy` must be a URL like socks5://HOST:PORT, with one of the schemes {}",
        SCHEMES.join(", ")
    );
    Ok(())
}

/// Builds an HTTP client off the runtime, since that reads the platform's certificates.
pub async fn http_client(mut builder: ClientBuilder, proxy: Option<&Secret>) -> Result<Client> {
    // This fails only if the process already has a provider, which serves as well.
    #[allow(deprecated, reason = "ring needs no C toolchain beyond cc, and is the workspace's provider")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    if let Some(proxy) = proxy {
        builder = builder.proxy(Proxy::all(proxy.expose())?);
    }
    let builder = builder.user_agent(concat!("meshdog/", env!("CARGO_PKG_VERSION")));
    Ok(tokio::task::spawn_blocking(|| builder.build()).await??)
}
