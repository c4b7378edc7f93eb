//! Where the gateway takes requests: on a port of its own, or on the node's.

use crate::options::{Listen, Options};
use crate::records::LastPort;
use meshdog_core::anyhow::Context as _;
use meshdog_core::{Context, Result, blocking};
use meshdog_http::{Identity, Limits, Routes, Server, Service};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use tokio_util::sync::CancellationToken;
use url::Url;

pub enum Listener {
    Own(Server),
    Node(Arc<Routes>),
}

impl Listener {
    pub async fn open(options: &Options, context: &Context) -> Result<Self> {
        match options.listen {
            Some(Listen::Node) => Ok(Self::Node(context.shared())),
            Some(Listen::Address(address)) => {
                let files = options.cert_file.clone().zip(options.key_file.clone());
                let identity = files.map(|(cert, key)| Identity { cert_file: cert.0, key_file: key.0 });
                Server::bind(address, identity, Limits::default()).await.map(Self::Own)
            }
            None => bind_last_port(LastPort::new(&context.data_dir)).await.map(Self::Own),
        }
    }

    /// What the gateway's URLs start with. It ends in a slash.
    pub fn base(&self, public_url: Option<&Url>) -> Result<Url> {
        let base = match (public_url, self) {
            (Some(url), _) => format!("{}/", url.as_str().trim_end_matches('/')),
            (None, Self::Own(server)) => format!("http://{}/", server.address()),
            (None, Self::Node(_)) => String::new(),
        };
        base.parse().context("set plugins.gateway.public_url to where players reach the gateway")
    }

    /// Begins to serve. The future ends once `stopping` is cancelled and the responses under way have been sent.
    pub fn serve(
        self,
        base: &Url,
        service: Service,
        stopping: CancellationToken,
    ) -> Result<impl Future<Output = ()> + use<>> {
        let mount = match &self {
            Self::Own(_) => None,
            Self::Node(routes) => Some(routes.mount(base.path(), service.clone())?),
        };
        Ok(async move {
            match self {
                Self::Own(server) => server.serve(service, stopping).await,
                Self::Node(routes) => {
                    stopping.cancelled().await;
                    routes.drained().await;
                    drop(mount);
                }
            }
        })
    }
}

/// URLs that were given out before a restart name the port, so it is taken again if it is free.
async fn bind_last_port(record: LastPort) -> Result<Server> {
    let bind = |port| Server::bind(SocketAddr::from((Ipv4Addr::LOCALHOST, port)), None, Limits::default());
    let reader = record.clone();
    let last = blocking(move || Ok(reader.read())).await?;
    let server = match bind(last.unwrap_or(0)).await {
        Ok(server) => server,
        Err(_) => bind(0).await?,
    };
    let port = server.address().port();
    tokio::task::spawn_blocking(move || record.write(port)).await?;
    Ok(server)
}
