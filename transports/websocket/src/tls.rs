//! TLS for both sides. Files and the platform's roots are read off the runtime, when first needed.

use crate::head::Io;
use anyhow::{Context, Error, Result, anyhow, ensure};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{CertificateError, ClientConfig, ServerConfig};
use rustls_platform_verifier::Verifier;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, OnceCell};
use tokio::task::spawn_blocking;
use tokio::time::Instant;
use tokio_rustls::{TlsAcceptor, TlsConnector};
use url::Url;

/// How often at most a listener looks for a renewed certificate.
const RENEWAL_CHECK: Duration = Duration::from_secs(1);

/// Which servers a client believes.
pub struct Trust {
    ca_file: Option<PathBuf>,
    connector: OnceCell<TlsConnector>,
}

impl Trust {
    pub fn new(ca_file: Option<PathBuf>) -> Self {
        Self { ca_file, connector: OnceCell::new() }
    }

    pub async fn connect(&self, io: Box<dyn Io>, url: &Url) -> Result<impl Io + use<>> {
        let ca_file = self.ca_file.clone();
        let load = || async { spawn_blocking(move || connector(ca_file.as_deref())).await? };
        let connector = self.connector.get_or_try_init(load).await?;
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let name = ServerName::try_from(host.to_owned())?;
        connector.connect(name, io).await.map_err(explain)
    }
}

fn connector(ca_file: Option<&Path>) -> Result<TlsConnector> {
    let extra_roots = ca_file.map(certificates).transpose()?.unwrap_or_default();
    let verifier =
        Verifier::new_with_extra_roots(extra_roots, provider()).with_context(|| match ca_file {
            Some(file) => format!("cannot trust the certificates in {}", file.display()),
            None => "no root certificates; install the system's, or set plugins.websocket.ca_file"
                .into(),
        })?;
    let config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}

fn explain(error: std::io::Error) -> Error {
    let hint = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
            "; if the node has a private authority, set plugins.websocket.ca_file"
        }
        Some(rustls::Error::InvalidCertificate(CertificateError::Other(other)))
            if other.to_string().contains("CaUsedAsEndEntity") =>
        {
            "; the node needs a certificate with CA:FALSE in its basic constraints"
        }
        Some(rustls::Error::InvalidMessage(_)) => "; if the node has no TLS, write ws://",
        _ => "",
    };
    anyhow!("TLS failed: {error}{hint}")
}

/// The files that a server proves itself with.
#[derive(Clone)]
pub struct Identity {
    pub cert_file: PathBuf,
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
            let (cert_name, key_name) = (cert_file.display(), key_file.display());
            let key = PrivateKeyDer::from_pem_slice(&read_pem(&key_file)?)
                .map_err(|_| anyhow!("{key_name} holds no unencrypted PEM private key"))?;
            let config = ServerConfig::builder_with_provider(provider())
                .with_safe_default_protocol_versions()?
                .with_no_client_auth()
                .with_single_cert(chain.clone(), key)
                .with_context(|| format!("cannot use the key in {key_name} with {cert_name}"))?;
            Ok(Loaded { chain, acceptor: Arc::new(config).into() })
        })
        .await?
    }
}

/// A server's certificate, which follows its files.
pub struct Renewing {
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
                    tracing::info!(
                        "using the new certificate in {}",
                        self.identity.cert_file.display()
                    );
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

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds for every target")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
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
