//! The server's side: the port, and the upgrade of each connection.

use crate::connect::addresses;
use crate::head::Http;
use crate::tls::{Identity, Renewing};
use crate::{Framing, link, upgrade, upgrade_url};
use anyhow::{Context, Result, bail};
use http::header::WWW_AUTHENTICATE;
use http::{HeaderMap, HeaderValue, StatusCode};
use meshdog_core::{Endpoint, Incoming, Link, Listener, Refused, async_trait};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use tokio::net::{TcpListener, TcpSocket};

/// Room for every watchdog to redial at once after a restart. The system may allow less.
const BACKLOG: u32 = 16_384;

pub struct Port {
    listener: TcpListener,
    site: Arc<Site>,
}

/// What the connections to one port share.
struct Site {
    endpoint: Endpoint,
    certificate: Option<Renewing>,
    max_message_bytes: usize,
}

impl Port {
    pub async fn open(endpoint: &Endpoint, identity: Option<Identity>, max_message_bytes: usize) -> Result<Self> {
        let certificate = match identity {
            Some(identity) => Some(Renewing::new(identity).await?),
            None => None,
        };
        let mut url = upgrade_url(endpoint);
        let address = *addresses(&url).await?.first().context("the host has no address")?;
        let listener = bind(address).map_err(|error| {
            let hint = match error.kind() {
                io::ErrorKind::AddrInUse => "; stop what uses that port, or choose another",
                io::ErrorKind::AddrNotAvailable => "; give an address of this machine, or 0.0.0.0",
                _ => "",
            };
            anyhow::anyhow!("cannot listen on {address}: {error}{hint}")
        })?;
        url.set_port(Some(listener.local_addr()?.port())).ok();
        let site = Site { endpoint: url.into(), certificate, max_message_bytes };
        Ok(Self { listener, site: Arc::new(site) })
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Unix this lets a node restart at once. On Windows it would let two nodes share the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

#[async_trait]
impl Listener for Port {
    fn endpoint(&self) -> Endpoint {
        self.site.endpoint.clone()
    }

    async fn accept(&mut self) -> Result<Box<dyn Incoming>> {
        let (stream, peer) = self.listener.accept().await?;
        // This fails only if the peer has gone, which the first read will find.
        stream.set_nodelay(true).ok();
        let peer = SocketAddr::new(peer.ip().to_canonical(), peer.port());
        let site = self.site.clone();
        Ok(Box::new(Caller { http: Http::new(stream), peer, site, offer: HeaderMap::new() }))
    }
}

struct Caller {
    http: Http,
    peer: SocketAddr,
    site: Arc<Site>,
    offer: HeaderMap,
}

impl Caller {
    async fn turn_away(&mut self, refused: &Refused) -> Result<()> {
        let headers = match refused.status {
            StatusCode::UPGRADE_REQUIRED => upgrade::protocol_headers(),
            StatusCode::UNAUTHORIZED => HeaderMap::from_iter([(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))]),
            _ => HeaderMap::new(),
        };
        self.http.refuse(refused, headers).await
    }
}

#[async_trait]
impl Incoming for Caller {
    fn peer(&self) -> Option<SocketAddr> {
        Some(self.peer)
    }

    async fn offer(&mut self) -> Result<HeaderMap> {
        if let Some(certificate) = &self.site.certificate {
            let plain = std::mem::replace(&mut self.http.io, Box::new(tokio::io::empty()));
            let secured = certificate.acceptor().await.accept(plain).await;
            self.http = Http::new(secured.context("TLS failed")?);
        }
        let refused = match self.http.read_request().await {
            Ok(request) => match upgrade::check_request(&request, self.site.endpoint.url().path()) {
                Ok(()) => {
                    self.offer = request.headers;
                    return Ok(self.offer.clone());
                }
                Err(refused) => refused,
            },
            Err(error) => Refused { status: StatusCode::BAD_REQUEST, reason: error.to_string() },
        };
        self.turn_away(&refused).await.ok();
        bail!("answered {}: {}", refused.status, refused.reason)
    }

    async fn accept(mut self: Box<Self>, mut headers: HeaderMap) -> Result<Link> {
        upgrade::accept(&mut headers, &self.offer)?;
        self.http.send("HTTP/1.1 101 Switching Protocols", &headers, "").await?;
        let framing = Framing {
            is_client: false,
            deflate: upgrade::agrees_on_deflate(&headers),
            max_message_bytes: self.site.max_message_bytes,
        };
        Ok(link(self.http.io, &self.http.unread, framing))
    }

    async fn refuse(mut self: Box<Self>, refused: Refused) -> Result<()> {
        self.turn_away(&refused).await
    }
}
