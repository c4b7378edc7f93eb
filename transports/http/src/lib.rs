//! The HTTP/1 server behind a node's WebSocket listeners, its admin port and the media gateway.
//!
//! ```
//! use meshdog_http::{Limits, Server, Service, text};
//!
//! # async fn example(shutdown: tokio_util::sync::CancellationToken) -> anyhow::Result<()> {
//! let server = Server::bind("127.0.0.1:0".parse()?, None, Limits::default()).await?;
//! server.serve(Service::new(|_| async { text(http::StatusCode::OK, "hello\n") }), shutdown).await;
//! # Ok(())
//! # }
//! ```

mod body;
mod connection;
mod limits;
mod routes;
mod server;
mod service;
mod socket;
pub mod tls;

pub use body::{Body, BoxError};
pub use connection::Connection;
pub use limits::{ConnectionLimit, ConnectionPermit, Limits, MAX_HEAD_BYTES, MAX_HEADERS};
pub use routes::{Mount, Routes};
pub use server::Server;
pub use service::{Peer, Request, Response, Service, text};
pub use socket::{Io, unwrap_upgraded};
pub use tls::Identity;
