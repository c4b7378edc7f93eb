//! Matches the hosts that VRChat's log names with URLs.

use meshdog_core::hosts::is_loopback;
use url::{Host, Url};

/// Whether a refusal that names `refused` covers `url`. A name that is no host covers every URL, and any name for
/// this machine covers the others.
pub fn covers(refused: &str, url: &str) -> bool {
    let Some(host) = Url::parse(url).ok().and_then(|url| Some(url.host()?.to_owned())) else { return false };
    match Host::parse(refused) {
        Ok(refused) if is_loopback(&refused) => is_loopback(&host),
        Ok(refused) => host == refused || host.to_string().ends_with(&format!(".{refused}")),
        Err(_) => true,
    }
}
