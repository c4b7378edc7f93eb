//! A node's `/healthz` and `/metrics`.

use anyhow::Context as _;
use http::header::{CONNECTION, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use meshdog_core::monitor::PROMETHEUS_TYPE;
use meshdog_core::{Context, Result};
use meshdog_http::{Limits, Response, Server, Service, text};
use std::future::ready;
use std::net::SocketAddr;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

const TIMEOUT: Duration = Duration::from_secs(5);
const LIMITS: Limits = Limits { connections: 64, head_timeout: TIMEOUT, write_timeout: TIMEOUT };

/// Serves on `address` until the process ends, and returns the address that was bound.
pub async fn serve(address: SocketAddr, context: Context) -> Result<SocketAddr> {
    let server = Server::bind(address, None, LIMITS).await.context("node.admin")?;
    let bound = server.address();
    let service = Service::new(move |request| ready(respond(request.uri().path(), &context)));
    // It is never shut down, since it must go on answering while the node drains.
    tokio::spawn(server.serve(service, CancellationToken::new()));
    Ok(bound)
}

fn respond(path: &str, context: &Context) -> Response {
    let mut response = match path {
        "/healthz" if context.shutdown.is_cancelled() => text(StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
        "/healthz" => text(StatusCode::OK, "ok\n"),
        "/metrics" => {
            let mut response = text(StatusCode::OK, context.monitor.prometheus());
            response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(PROMETHEUS_TYPE));
            response
        }
        _ => text(StatusCode::NOT_FOUND, "try /healthz or /metrics\n"),
    };
    // A simple probe reads until the connection ends.
    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    response
}
