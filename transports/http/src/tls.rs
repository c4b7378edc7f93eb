//! The server's side of TLS, and PEM files. They are read off the runtime.

use anyhow::{Context, Result, anyhow, ensure};
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::Instant;
use tokio_rustls::TlsAcceptor;

/// How often at most a listener looks for a renewed certificate.
const RENEWAL_CHECK: Duration = Duration::from_secs(1);

/// The files that a server proves itself with. As connections arrive, they are reread at most once a second.
#[derive(Clone, Debug)]
pub struct Identity {
    /// The PEM certificate chain.
    pub cert_file: PathBuf,
    /// Its unencrypted PEM private key.
    pub key_file: PathBuf,
}

#[derive(Clone)]
struct Loaded {
    chain: Vec<CertificateDer<'static>>,
    acceptor: TlsAcceptor,
}

impl Identity {
    /// What the files hold now. If that is still `current`, it is kept, and so are its TLS sessions.
    async fn load(&self, current: Option<Loaded>) -> Result<Loaded> {
        let Self { cert_file, key_file } = self.clone();
        spawn_blocking(move || {
            let chain = certificates(&cert_file)?;
            if let Some(current) = current.filter(|current| current.chain == chain) {
                return Ok(current);
            }
            let key_name = key_file.display();
            let key = PrivateKeyDer::from_pem_slice(&read_pem(&key_file)?)
                .map_err(|_| anyhow!("{key_name} holds no unencrypted PEM private key"))?;
            let config = ServerConfig::builder_with_provider(provider())
                .with_safe_default_protocol_versions()?
                .with_no_client_auth()
                .with_single_cert(chain.clone(), key)
                .with_context(|| format!("cannot use the key in {key_name} with {}", cert_file.display()))?;
            Ok(Loaded { chain, acceptor: Arc::new(config).into() })
        })
        .await?
    }
}

/// A server's certificate, which follows its files.
pub(crate) struct Renewing {
    identity: Identity,
    state: Mutex<Renewal>,
}

struct Renewal {
    loaded: Loaded,
    checked: Instant,
    failing: bool,
}

impl Renewing {
    pub async fn new(identity: Identity) -> Result<Self> {
        let loaded = identity.load(None).await?;
        let state = Mutex::new(Renewal { loaded, checked: Instant::now(), failing: false });
        Ok(Self { identity, state })
    }

    pub async fn acceptor(&self) -> TlsAcceptor {
        let mut state = self.state.lock().await;
        if state.checked.elapsed() >= RENEWAL_CHECK {
            let outcome = self.identity.load(Some(state.loaded.clone())).await;
            let was_failing = std::mem::replace(&mut state.failing, outcome.is_err());
            state.checked = Instant::now();
            match outcome {
                Ok(loaded) if loaded.chain != state.loaded.chain => {
                    tracing::info!("using the new certificate in {}", self.identity.cert_file.display());
                    state.loaded = loaded;
                }
                Err(error) if !was_failing => {
                    tracing::warn!("keeping the old certificate: {error:#}")
                }
                _ => {}
            }
        }
        state.loaded.acceptor.clone()
    }
}

/// The cryptography of both sides of TLS.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds for every target")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// The certificates in a PEM file, of which there is at least one. This blocks.
pub fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(&read_pem(file)?)
        .collect::<Result<_, _>>()
        .with_context(|| format!("{} is not valid PEM", file.display()))?;
    ensure!(!found.is_empty(), "{} holds no PEM certificate", file.display());
    Ok(found)
}

fn read_pem(file: &Path) -> Result<Vec<u8>> {
    let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).into())
}
