//! Serving one connection.

use crate::body::Body;
use crate::limits::{Limits, MAX_HEAD_BYTES, MAX_HEADERS};
use crate::service::{Peer, Service};
use crate::socket::{Io, Socket};
use crate::tls::Renewing;
use anyhow::{Context, Result};
use futures_util::FutureExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

/// hyper stops polling a body while it holds this much of it, which bounds what a slow peer costs.
const BUFFER_BYTES: usize = 64 << 10;

/// A connection from which nothing has been read.
pub struct Connection {
    pub(crate) stream: TcpStream,
    pub(crate) peer: SocketAddr,
    pub(crate) certificate: Option<Arc<Renewing>>,
    pub(crate) limits: Limits,
}

impl Connection {
    /// The other end.
    pub fn peer(&self) -> SocketAddr {
        self.peer
    }

    /// Answers requests until the connection ends or is upgraded. After `shutdown` it finishes the current one only.
    pub async fn serve(self, service: Service, shutdown: CancellationToken) -> Result<()> {
        let Self { stream, peer, certificate, limits } = self;
        let io: Box<dyn Io> = match certificate {
            None => Box::new(stream),
            Some(certificate) => {
                // Boxed, so that a plain connection does not pay for the handshake's large future.
                let handshake = Box::pin(timeout(limits.head_timeout, certificate.acceptor().await.accept(stream)));
                let Some(secured) = shutdown.run_until_cancelled(handshake).await else { return Ok(()) };
                Box::new(secured.context("TLS took too long")?.context("TLS failed")?)
            }
        };
        let service = service_fn(move |mut request: http::Request<Incoming>| {
            request.extensions_mut().insert(Peer(peer));
            service.call(request.map(Body::new)).map(Ok::<_, Infallible>)
        });
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(limits.head_timeout)
            .max_header_size(MAX_HEAD_BYTES)
            .max_headers(MAX_HEADERS)
            .max_buf_size(BUFFER_BYTES)
            .serve_connection(TokioIo::new(Socket::new(io, limits.write_timeout)), service);
        let mut connection = pin!(connection.with_upgrades());
        if let Some(ended) = shutdown.run_until_cancelled(connection.as_mut()).await {
            return Ok(ended?);
        }
        connection.as_mut().graceful_shutdown();
        Ok(connection.await?)
    }
}
