//! The client's side of TLS: which servers it believes.

use anyhow::{Context, Error, Result, anyhow};
use meshdog_http::Io;
use meshdog_http::tls::{certificates, provider};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use rustls_platform_verifier::Verifier;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tokio::runtime::Handle;
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;
use tokio_rustls::TlsConnector;
use tokio_util::sync::CancellationToken;
use url::Url;

pub fn uses_tls(url: &Url) -> bool {
    matches!(url.scheme(), "wss" | "https")
}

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
        let handshake = connector.connect(ServerName::try_from(host.to_owned())?, io);

        // The verifiers of Windows and macOS block while they fetch revocation lists.
        let abandoned = CancellationToken::new();
        let _on_drop = abandoned.clone().drop_guard();
        let shake = move || Handle::current().block_on(abandoned.run_until_cancelled(handshake));
        spawn_blocking(shake).await?.context("the dial was abandoned")?.map_err(explain)
    }
}

fn connector(ca_file: Option<&Path>) -> Result<TlsConnector> {
    let platform = Verifier::new(provider());
    let verifier: Arc<dyn ServerCertVerifier> = match ca_file {
        None => {
            Arc::new(platform.context("no root certificates; install the system's, or set plugins.websocket.ca_file")?)
        }
        Some(file) => Arc::new(Either { private: private_verifier(file)?, platform: platform.ok() }),
    };
    let config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth();
    Ok(Arc::new(config).into())
}

fn private_verifier(file: &Path) -> Result<Arc<WebPkiServerVerifier>> {
    let mut roots = RootCertStore::empty();
    for root in certificates(file)? {
        roots.add(root).with_context(|| format!("{} holds a bad certificate", file.display()))?;
    }
    Ok(WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build()?)
}

/// Believes whom `ca_file` or the platform does. The platform's own way to add roots fails under Wine.
#[derive(Debug)]
struct Either {
    private: Arc<WebPkiServerVerifier>,
    platform: Option<Verifier>,
}

impl ServerCertVerifier for Either {
    fn verify_server_cert(
        &self,
        cert: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let ask = |it: &dyn ServerCertVerifier| it.verify_server_cert(cert, chain, name, ocsp, now);
        match (ask(&*self.private), &self.platform) {
            (Err(error), Some(platform)) if error == CertificateError::UnknownIssuer.into() => ask(platform),
            (Err(error), Some(platform)) => ask(platform).or(Err(error)),
            (outcome, _) => outcome,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.private.verify_tls12_signature(message, cert, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.private.verify_tls13_signature(message, cert, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.private.supported_verify_schemes()
    }
}

fn explain(error: std::io::Error) -> Error {
    use CertificateError::*;
    let hint = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(problem)) => match problem {
            Expired | ExpiredContext { .. } | NotValidYet | NotValidYetContext { .. } => {
                "; check this machine's clock, and that the node's certificate was renewed"
            }
            NotValidForName | NotValidForNameContext { .. } => "; dial the name that it was issued for",
            Other(other) if other.to_string().contains("CaUsedAsEndEntity") => {
                "; the node needs a certificate with CA:FALSE in its basic constraints"
            }
            _ => "; if it is self-signed or from a private authority, set plugins.websocket.ca_file",
        },
        Some(rustls::Error::InvalidMessage(_)) => "; if the node has no TLS, write ws://",
        _ => "",
    };
    anyhow!("TLS failed: {error}{hint}")
}
