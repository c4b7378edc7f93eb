//! One HTTP request on a connection of ours: an upgrade, a tunnel or discovery.

use anyhow::{Error, Result, anyhow};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, Method, Request, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use meshdog_core::Refused;
use meshdog_http::{Body, Io, MAX_HEAD_BYTES, MAX_HEADERS, unwrap_upgraded};
use tokio_util::task::AbortOnDropHandle;

const MAX_REASON_BYTES: usize = 512;

/// A response whose head has arrived. Dropping it closes the connection.
pub struct Reply {
    response: http::Response<Incoming>,
    _connection: AbortOnDropHandle<hyper::Result<()>>,
}

/// Sends a request without a body.
pub async fn send(io: Box<dyn Io>, method: Method, target: &str, headers: HeaderMap) -> Result<Reply> {
    let mut request = Request::builder().method(method).uri(target).body(Body::default())?;
    *request.headers_mut() = headers;
    let mut builder = http1::Builder::new();
    builder.max_header_size(MAX_HEAD_BYTES).max_headers(MAX_HEADERS);
    let (mut sender, connection) = builder.handshake(TokioIo::new(io)).await?;
    // The request is queued first, so that a server which speaks at once is judged by what it says.
    let response = sender.send_request(request);
    let connection = AbortOnDropHandle::new(tokio::spawn(connection.with_upgrades()));
    Ok(Reply { response: response.await.map_err(explain)?, _connection: connection })
}

impl Reply {
    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub fn headers(&self) -> &HeaderMap {
        self.response.headers()
    }

    /// The connection after a 101 or a tunnel's 200, and what was read from it past the head.
    pub async fn upgraded(mut self) -> Result<(Box<dyn Io>, Bytes)> {
        Ok(unwrap_upgraded(hyper::upgrade::on(&mut self.response).await?))
    }

    /// This response as a refusal. Its reason is the first line of a plain-text body, or else `hint`.
    pub async fn refusal(mut self, hint: &str) -> Refused {
        let is_plain = self.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/plain"));
        let mut start = Vec::new();
        while is_plain
            && start.len() < MAX_REASON_BYTES
            && !start.trim_ascii_start().contains(&b'\n')
            && let Some(Ok(frame)) = self.response.frame().await
        {
            start.extend(frame.into_data().unwrap_or_default());
        }
        start.truncate(MAX_REASON_BYTES);
        let reason = String::from_utf8_lossy(&start).trim().lines().next().unwrap_or(hint).into();
        Refused { status: self.status(), reason }
    }
}

fn explain(error: hyper::Error) -> Error {
    const HINT: &str = "check the port, and whether it wants ws:// or wss://";
    if error.is_parse() {
        anyhow!("not HTTP/1.1 ({error}); {HINT}")
    } else if error.is_incomplete_message() || error.is_canceled() {
        anyhow!("the connection was closed before the end of the HTTP head; {HINT}")
    } else {
        error.into()
    }
}
