//! The port, and the loop that accepts from it.

use crate::connection::Connection;
use crate::limits::{ConnectionLimit, Limits};
use crate::service::Service;
use crate::tls::{Identity, Renewing};
use anyhow::Result;
use meshdog_core::tcp_socket;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

/// The pause after a failed accept, which usually means that descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// An open port. Dropping it stops listening.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    certificate: Option<Arc<Renewing>>,
    limits: Limits,
}

impl Server {
    /// Listens on `address`, with TLS if there is an `identity`.
    pub async fn bind(address: SocketAddr, identity: Option<Identity>, limits: Limits) -> Result<Self> {
        let certificate = match identity {
            Some(identity) => Some(Arc::new(Renewing::new(identity).await?)),
            None => None,
        };
        let listener = tcp_socket::listen(address)?;
        Ok(Self { address: listener.local_addr()?, listener, certificate, limits })
    }

    /// Where it listens, with the port that the system chose in place of 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The next connection, for a caller that counts connections itself. This is cancel-safe.
    pub async fn accept(&self) -> io::Result<Connection> {
        let (stream, peer) = self.listener.accept().await?;
        // This fails only if the peer has gone, which the first read will find.
        stream.set_nodelay(true).ok();
        let peer = SocketAddr::new(peer.ip().to_canonical(), peer.port());
        Ok(Connection { stream, peer, certificate: self.certificate.clone(), limits: self.limits })
    }

    /// Answers requests with `service`. A connection over the limit is closed unanswered.
    ///
    /// On `shutdown` it closes the port and the idle connections, and returns once the responses under way have
    /// ended. Dropping the future cuts them.
    pub async fn serve(self, service: Service, shutdown: CancellationToken) {
        let limit = ConnectionLimit::new(self.limits.connections);
        let mut connections = JoinSet::new();
        loop {
            let accepted = tokio::select! {
                biased;
                () = shutdown.cancelled() => break,
                Some(_) = connections.join_next() => continue,
                accepted = self.accept() => accepted,
            };
            let Ok(connection) = accepted else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            if let Some(permit) = limit.admit(connection.peer().ip()) {
                // A token of its own, so that connections do not contend for one lock each time that they wake.
                let serving = connection.serve(service.clone(), shutdown.child_token());
                connections.spawn(async move {
                    serving.await.ok();
                    drop(permit);
                });
            }
        }
        drop(self);
        while connections.join_next().await.is_some() {}
    }
}
