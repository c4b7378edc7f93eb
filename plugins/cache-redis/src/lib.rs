//! A cache on Redis or Valkey, through which nodes share their answers.
//!
//! Only a read waits for Redis, and only while it is known to be up. Writes go to a backlog that a task works off.

mod backlog;
mod server;

use anyhow::{Context, Result, anyhow, ensure};
use backlog::Entry;
use meshdog_core::config::{Secret, Span, UserPath};
use meshdog_core::{Cache, Contents, Registry, Store, Usage, async_trait, lock};
use redis::{Client, ConnectionAddr, TlsCertificates};
use serde::{Deserialize, Serialize};
use server::Server;
use sha2::{Digest, Sha256};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;
use tokio_util::task::AbortOnDropHandle;

/// Adds the cache `redis`.
pub fn register(registry: &mut Registry) {
    registry.cache("redis", "Entries in Redis or Valkey, shared between machines", |options, spec| {
        RedisCache::new(options, spec.contents)
    });
}

/// `[plugins.redis]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// `redis://[user:password@]host[:port][/database]`, `rediss://` for TLS, or `unix:///path`.
    pub url: Secret,
    /// What every key starts with.
    pub prefix: String,
    /// How long a read may wait before it is a miss.
    pub timeout: Span,
    /// PEM certificates that `rediss://` trusts in place of the platform's roots.
    pub ca_file: Option<UserPath>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            url: "redis://127.0.0.1:6379".into(),
            prefix: "meshdog:".into(),
            timeout: Span::millis(100),
            ca_file: None,
        }
    }
}

/// The cache.
pub struct RedisCache {
    prefix: String,
    server: Arc<Server>,
    keeper: OnceLock<AbortOnDropHandle<()>>,
}

impl RedisCache {
    /// Checks `options`. The first call to the cache connects.
    pub fn new(options: Options, contents: Contents) -> Result<Self> {
        let kind = match contents {
            Contents::Welcomes => "welcomes",
            Contents::Resolves => "resolves",
            Contents::NodeResolves => "node",
        };
        Ok(Self {
            prefix: format!("{}{kind}:", options.prefix),
            server: Arc::new(Server::new(client(&options)?, options.timeout.0)),
            keeper: OnceLock::new(),
        })
    }

    fn server(&self) -> &Server {
        let start = || AbortOnDropHandle::new(tokio::spawn(self.server.clone().keep()));
        self.keeper.get_or_init(start);
        &self.server
    }

    /// A digest, since a URL may be long or hold a credential, and keys show up in Redis's logs and tools.
    fn name(&self, key: &str) -> String {
        self.prefix.clone() + &hex::encode(Sha256::digest(key))
    }
}

#[async_trait]
impl Cache for RedisCache {
    async fn get(&self, key: &str) -> Option<Arc<str>> {
        let server = self.server();
        let name = self.name(key);
        if let Some(owed) = lock(&server.backlog).get(&name) {
            return owed.filter(|it| it.expires > SystemTime::now()).map(|it| it.value.clone());
        }
        let stored = server.read(&name).await?;
        lock(&server.backlog).value_in(&stored).map(Into::into)
    }

    async fn put(&self, key: &str, value: Arc<str>, expires: SystemTime) {
        self.server().write(self.name(key), Some(Entry::new(value, expires)));
    }

    async fn remove(&self, key: &str) {
        self.server().write(self.name(key), None);
    }

    async fn flush(&self) {
        self.server.flush().await;
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn store(&self) -> Option<&dyn Store> {
        Some(self)
    }
}

#[async_trait]
impl Store for RedisCache {
    async fn usage(&self) -> Result<Usage> {
        let entries = self.server.scan(&self.prefix, false).await?;
        Ok(Usage { entries, bytes: None, place: format!("Redis at {}", self.server.address()) })
    }

    async fn clear(&self) -> Result<()> {
        self.server.flush().await;
        self.server.scan(&self.prefix, true).await.map(drop)
    }
}

fn client(options: &Options) -> Result<Client> {
    // The library's error could quote the password.
    let client = Client::open(options.url.expose())
        .map_err(|_| anyhow!("url: write it like redis://user:password@host:6379/0, or rediss:// for TLS"))?;
    let info = client.get_connection_info();
    let ConnectionAddr::TcpTls { insecure, .. } = info.addr() else {
        ensure!(options.ca_file.is_none(), "ca_file is set, but url does not start with rediss://");
        return Ok(client);
    };
    ensure!(!insecure, "url: #insecure is not supported; set ca_file to trust a private authority");
    // The library takes the process's provider, and panics if that is in doubt.
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds everywhere")]
    rustls::crypto::ring::default_provider().install_default().ok();
    let Some(file) = &options.ca_file else { return Ok(client) };
    let name = file.display();
    let pem = std::fs::read_to_string(&**file).with_context(|| format!("cannot read {name}"))?;
    ensure!(pem.contains("BEGIN CERTIFICATE"), "{name} holds no PEM certificate");
    let root_cert = Some(pem.trim_start_matches('\u{feff}').into());
    Client::build_with_tls(info.clone(), TlsCertificates { client_tls: None, root_cert })
        .with_context(|| format!("cannot trust the certificates in {name}"))
}
