//! A node's `/healthz` and `/metrics`.

use anyhow::Context as _;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode};
use meshdog_core::monitor::Status;
use meshdog_core::{Context, Result};
use meshdog_http::{Limits, Response, Server, Service, text};
use std::future::ready;
use std::net::SocketAddr;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

const TIMEOUT: Duration = Duration::from_secs(5);
const LIMITS: Limits = Limits { connections: 64, head_timeout: TIMEOUT, write_timeout: TIMEOUT };
const METRICS_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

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
    match path {
        "/healthz" if context.shutdown.is_cancelled() => text(StatusCode::SERVICE_UNAVAILABLE, "draining\n"),
        "/healthz" => text(StatusCode::OK, "ok\n"),
        "/metrics" => {
            let mut response = text(StatusCode::OK, metrics(&context.monitor.status()));
            response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(METRICS_TYPE));
            response
        }
        _ => text(StatusCode::NOT_FOUND, "try /healthz or /metrics\n"),
    }
}

/// Prometheus's text format.
fn metrics(status: &Status) -> String {
    let Status { counts, .. } = status;
    let seconds = |milliseconds: Option<f64>| milliseconds.map_or(f64::NAN, |milliseconds| milliseconds / 1e3);
    let mut text = String::new();
    let mut family = |name: &str, kind: &str, help: &str, samples: &[(&str, f64)]| {
        text += &format!("# HELP meshdog_{name} {help}\n# TYPE meshdog_{name} {kind}\n");
        text.extend(samples.iter().map(|(suffix, value)| format!("meshdog_{name}{suffix} {value}\n")));
    };
    family("uptime_seconds", "gauge", "Time since the start.", &[("", status.uptime_seconds as f64)]);
    family("links", "gauge", "Open links.", &[("", status.links_open as f64)]);
    family("links_opened_total", "counter", "Links since the start.", &[("", status.links_opened as f64)]);
    let outcomes = [
        (r#"{outcome="resolved"}"#, counts.resolved as f64),
        (r#"{outcome="refused"}"#, counts.refused as f64),
        (r#"{outcome="turned_away"}"#, counts.turned_away as f64),
    ];
    family("requests_total", "counter", "Requests, by how they ended.", &outcomes);
    family("cache_hits_total", "counter", "Requests answered from the cache.", &[("", counts.cached as f64)]);
    family("shared_total", "counter", "Requests answered by another's extraction.", &[("", counts.shared as f64)]);
    let times = [
        (r#"{quantile="0.5"}"#, seconds(status.latency_p50_ms)),
        (r#"{quantile="0.99"}"#, seconds(status.latency_p99_ms)),
        ("_sum", counts.total_seconds),
        ("_count", (counts.resolved + counts.refused) as f64),
    ];
    family("resolve_seconds", "summary", "Time to answer; the quantiles are of the last 1024.", &times);
    let bytes = [(r#"{stage="plain"}"#, status.plain_bytes as f64), (r#"{stage="wire"}"#, status.wire_bytes as f64)];
    family("payload_bytes_total", "counter", "Frame payloads, before and after compression.", &bytes);
    text
}
