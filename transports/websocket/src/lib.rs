//! The WebSocket transport (RFC 6455): `ws://` and `wss://`, and `http://` and `https://` for discovery.
//!
//! It carries the upgrade's headers and each message's "compressed" flag. Sessions and link layers give them meaning.

mod client;
mod connect;
mod dial;
mod link;
mod listen;
mod mount;
mod pending;
mod proxy;
mod reader;
mod trust;
mod upgrade;

pub use link::link;
pub use mount::{FindPeer, UpgradeListener, UpgradeService, mount};
pub use reader::Framing;

use anyhow::{Result, anyhow, bail, ensure};
use connect::Connector;
use dial::Dialler;
use http::{HeaderMap, HeaderName, HeaderValue};
use meshdog_core::config::{Secret, UserPath};
use meshdog_core::protocol::MAX_MESSAGE_BYTES;
use meshdog_core::reassembly::Reassembly;
use meshdog_core::{Connection, Endpoint, Listener, Registry, Role, Transport, async_trait};
use meshdog_http::{Identity, Routes};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::Arc;
use trust::uses_tls;

/// Adds the transport `websocket`.
pub fn register(registry: &mut Registry) {
    registry.transport(
        "websocket",
        "WebSocket links, plain or over TLS; an http(s) URL is asked for a redirect to a node",
        &["ws", "wss", "http", "https"],
        |options: Options, context| {
            options.check_files(context.role)?;
            Ok(WebSocket::new(options)?.with_routes(Routes::clone(&context.shared::<Routes>())))
        },
    );
}

/// `[plugins.websocket]`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// PEM certificates to trust beside the platform's roots.
    pub ca_file: Option<UserPath>,
    /// The PEM certificate chain of a node that listens on `wss://`.
    pub cert_file: Option<UserPath>,
    /// The PEM private key of that certificate.
    pub key_file: Option<UserPath>,
    /// The URL of an HTTP proxy, or `none`. Without it the environment decides.
    pub proxy: Option<Secret>,
    /// Headers to add to each dial that is encrypted or stays on this machine.
    pub headers: BTreeMap<String, Secret>,
}

impl Options {
    /// They are read when a link needs them, but a wrong path is better found at the start.
    fn check_files(&self, role: Role) -> Result<()> {
        let identity = [&self.cert_file, &self.key_file].into_iter().filter(|_| role == Role::Node);
        for path in identity.chain([&self.ca_file]).flatten() {
            std::fs::File::open(&**path).map_err(|error| anyhow!("cannot read {}: {error}", path.display()))?;
        }
        Ok(())
    }
}

/// The transport.
pub struct WebSocket {
    dialler: Dialler,
    identity: Option<Identity>,
    routes: Routes,
    reassembly: Arc<Reassembly>,
}

impl WebSocket {
    /// Checks `options`. No file is read until a link needs it.
    pub fn new(options: Options) -> Result<Self> {
        let identity = match (options.cert_file, options.key_file) {
            (Some(cert), Some(key)) => Some(Identity { cert_file: cert.0, key_file: key.0 }),
            (None, None) => None,
            _ => bail!("set both cert_file and key_file, or neither"),
        };
        let headers = options.headers.iter().map(extra_header).collect::<Result<_>>()?;
        let dialler = Dialler::new(Connector::new(options.proxy, options.ca_file)?, headers);
        Ok(Self { dialler, identity, routes: Routes::default(), reassembly: Reassembly::new(MAX_MESSAGE_BYTES) })
    }

    /// Has its listeners serve `routes` on every path but the node's own.
    pub fn with_routes(self, routes: Routes) -> Self {
        Self { routes, ..self }
    }

    /// Replaces the mesh protocol's limit on a message, for links that carry something else.
    pub fn with_max_message_bytes(self, max_message_bytes: usize) -> Self {
        Self { reassembly: Reassembly::new(max_message_bytes), ..self }
    }
}

#[async_trait]
impl Transport for WebSocket {
    async fn dial(&self, endpoint: &Endpoint, headers: HeaderMap) -> Result<Connection> {
        let endpoint = match endpoint.scheme() {
            "http" | "https" => self.dialler.discover(endpoint).await?,
            _ => endpoint.clone(),
        };
        self.dialler.upgrade(endpoint, headers, self.reassembly.max_message_bytes).await
    }

    async fn listen(&self, endpoint: &Endpoint) -> Result<Box<dyn Listener>> {
        let identity = match (endpoint.scheme(), &self.identity) {
            ("ws", _) => None,
            ("wss", Some(identity)) => Some(identity.clone()),
            ("wss", None) => {
                bail!("to listen on {endpoint}, set cert_file and key_file in [plugins.websocket]")
            }
            _ => bail!("a node cannot listen on {endpoint}: write ws:// or wss://"),
        };
        Ok(Box::new(listen::Port::open(endpoint, identity, self.routes.clone(), self.reassembly.clone()).await?))
    }

    fn is_encrypted(&self, endpoint: &Endpoint) -> bool {
        uses_tls(endpoint.url())
    }
}

fn extra_header((name, value): (&String, &Secret)) -> Result<(HeaderName, HeaderValue)> {
    let name =
        HeaderName::try_from(name.trim()).map_err(|_| anyhow!("headers: {name:?} is not the name of a header"))?;
    ensure!(!upgrade::owns(&name), "headers: `{name}` belongs to the upgrade itself; remove it");
    let mut value = HeaderValue::try_from(value.expose())
        .map_err(|_| anyhow!("headers: the value of `{name}` holds a control character"))?;
    value.set_sensitive(true);
    Ok((name, value))
}
