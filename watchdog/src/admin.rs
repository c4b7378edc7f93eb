//! A node's `/healthz` and `/metrics`.

use anyhow::Context as _;
use hyper::service::service_fn;
use hyper::{Response, StatusCode, header, server};
use hyper_util::rt::TokioIo;
use meshdog_core::monitor::Status;
use meshdog_core::{Context, Result};
use std::future::ready;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

const CONNECTIONS: usize = 32;
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(5);

/// Serves on `address` until the process ends, and returns the address that was bound.
pub async fn serve(address: SocketAddr, context: Context) -> Result<SocketAddr> {
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("node.admin: cannot listen on {address}"))?;
    let (bound, places) = (listener.local_addr()?, Arc::new(Semaphore::new(CONNECTIONS)));
    tokio::spawn(async move {
        while let Ok(place) = places.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let context = context.clone();
            let service = service_fn(move |request| ready(respond(request.uri().path(), &context)));
            let connection =
                server::conn::http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
            tokio::spawn(async move { (tokio::time::timeout(CONNECTION_TIMEOUT, connection).await, drop(place)) });
        }
    });
    Ok(bound)
}

fn respond(path: &str, context: &Context) -> hyper::http::Result<Response<String>> {
    let (status, body) = match path {
        "/healthz" if context.shutdown.is_cancelled() => (StatusCode::SERVICE_UNAVAILABLE, "draining\n".into()),
        "/healthz" => (StatusCode::OK, "ok\n".into()),
        "/metrics" => (StatusCode::OK, metrics(&context.monitor.status())),
        _ => (StatusCode::NOT_FOUND, "try /healthz or /metrics\n".into()),
    };
    Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")
        .body(body)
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
