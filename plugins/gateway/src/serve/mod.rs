//! Answers players' requests, which are for `…/TOKEN/NAME`.

pub mod content;
mod range;
pub mod viewers;

use crate::cache::Chunks;
use crate::catalog::Catalog;
use crate::fault::Fault;
use crate::ticket::{Invalid, Seal, Ticket};
use content::{Content, Name};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::header::{self, HeaderName, HeaderValue};
use http::uri::Authority;
use http::{Method, StatusCode};
use jiff::Timestamp;
use meshdog_core::hosts::host_of;
use meshdog_core::{Throttle, lock, tracing};
use meshdog_http::{Body, Peer, Request, Response, text};
use range::Asked;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use tokio_util::sync::CancellationToken;
use url::Url;
use viewers::{Admission, STREAM_LINGER, Viewers};

/// They keep a browser from taking any response for a page.
const GUARD_HEADERS: [(HeaderName, &str); 2] =
    [(header::X_CONTENT_TYPE_OPTIONS, "nosniff"), (header::CONTENT_SECURITY_POLICY, "sandbox")];

pub struct Handler {
    /// What the gateway's URLs start with. It ends in a slash.
    pub base: Url,
    pub seal: Seal,
    pub catalog: Catalog,
    pub viewers: Viewers,
    /// Cancelled when the gateway begins to drain.
    pub stopping: CancellationToken,
    pub complaints: Mutex<Throttle>,
}

impl Handler {
    pub async fn answer(self: Arc<Self>, request: Request) -> Response {
        self.catalog.resources.metrics.requests.inc();
        let mut response = self.route(request).await;
        response.headers_mut().extend(GUARD_HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }

    /// The ticket of one of this gateway's own URLs, if that is valid now.
    pub fn ticket_of(&self, url: &str) -> Option<Ticket> {
        let (token, name) = url.strip_prefix(self.base.as_str())?.split_once('/')?;
        // Such a URL is exempt from the address rule, so nothing may follow the token that leads elsewhere.
        Name::parse(name).filter(|_| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'.'))?;
        self.seal.open(token, Timestamp::now()).ok()
    }

    async fn route(self: &Arc<Self>, request: Request) -> Response {
        let (request, _) = request.into_parts();
        let header = |name| request.headers.get(name).and_then(|value: &HeaderValue| value.to_str().ok());
        if !header(header::HOST).is_some_and(|host| self.is_own_host(host)) {
            return text(StatusCode::MISDIRECTED_REQUEST, "The Host header does not name this gateway.\n");
        }
        if !matches!(request.method, Method::GET | Method::HEAD) {
            return with(text(StatusCode::METHOD_NOT_ALLOWED, "Use GET or HEAD.\n"), header::ALLOW, "GET, HEAD");
        }
        // Whether a reverse proxy strips the path of `public_url` makes no difference.
        let mut path = request.uri.path().rsplit('/');
        let name = path.next().and_then(Name::parse);
        let ticket = self.seal.open(path.next().unwrap_or_default(), Timestamp::now());
        let (ticket, name, peer) = match (ticket, name, request.extensions.get::<Peer>()) {
            (Ok(ticket), Some(name), Some(peer)) => (ticket, name, peer),
            (Err(Invalid::Expired), ..) => {
                return text(StatusCode::GONE, "This URL has expired. Load the video again.\n");
            }
            _ => return text(StatusCode::NOT_FOUND, "This gateway gave out no such URL.\n"),
        };
        let client = self.catalog.resources.node.handle.client_address(peer.0, &request.headers);
        let admission = match self.viewers.admit(client, ticket.fingerprint) {
            Ok(admission) => admission,
            Err(limited) => {
                let response = text(limited.status, format!("{}\n", limited.reason));
                return with(response, header::RETRY_AFTER, STREAM_LINGER.as_secs());
            }
        };
        let response = self.respond(&ticket, name, request.method == Method::HEAD, header(header::RANGE), admission);
        response.await.unwrap_or_else(|fault| {
            self.complain(&ticket, &fault);
            let status = match fault {
                Fault::NotFound => StatusCode::NOT_FOUND,
                Fault::Changed => StatusCode::GONE,
                _ => StatusCode::BAD_GATEWAY,
            };
            text(status, format!("Cannot serve this: {fault}.\n"))
        })
    }

    async fn respond(
        self: &Arc<Self>,
        ticket: &Ticket,
        name: Name,
        is_head: bool,
        range: Option<&str>,
        admission: Admission,
    ) -> Result<Response, Fault> {
        let playback = self.catalog.playback(ticket);
        let (content, media_type) = Content::find(playback.clone(), name).await?;
        let mut response = with(Response::default(), header::CONTENT_TYPE, media_type.content_type);
        if ticket.is_live {
            response = with(response, header::CACHE_CONTROL, "no-cache");
        }
        let mut sent = 0..content.size().unwrap_or_default();
        if let Some(size) = content.size() {
            match Asked::of(range, size) {
                Asked::Whole => {}
                Asked::Part(part) => {
                    *response.status_mut() = StatusCode::PARTIAL_CONTENT;
                    let range = format!("bytes {}-{}/{size}", part.start, part.end - 1);
                    response = with(response, header::CONTENT_RANGE, range);
                    sent = part;
                }
                Asked::Unsatisfiable => {
                    let response = text(StatusCode::RANGE_NOT_SATISFIABLE, "");
                    return Ok(with(response, header::CONTENT_RANGE, format!("bytes */{size}")));
                }
            }
            response = with(response, header::ACCEPT_RANGES, "bytes");
            response = with(response, header::CONTENT_LENGTH, sent.end - sent.start);
        }
        if !is_head {
            let is_long = !matches!(content, Content::Ready(_));
            let mut chunks = content.into_chunks(sent);
            // Once the head is sent, a failure can only cut the connection.
            let first = chunks.try_next().await?;
            let chunks = stream::iter(first.map(Ok)).chain(chunks);
            let chunks = chunks.inspect_ok(move |chunk| playback.count_sent(chunk.len())).boxed();
            let chunks = if is_long { self.until_stopping(chunks) } else { chunks };
            *response.body_mut() = self.body(chunks, ticket.clone(), admission);
        }
        Ok(response)
    }

    /// A drain cannot wait for a whole film. The player asks another node, or the restarted one, for the rest.
    fn until_stopping(&self, chunks: Chunks) -> Chunks {
        chunks.take_until(self.stopping.clone().cancelled_owned()).boxed()
    }

    fn body(self: &Arc<Self>, chunks: Chunks, ticket: Ticket, admission: Admission) -> Body {
        let handler = self.clone();
        let chunks = chunks.inspect_err(move |fault| handler.complain(&ticket, fault));
        Body::stream(stream::try_unfold((chunks, admission), |(mut chunks, admission)| async move {
            let Some(chunk) = chunks.try_next().await? else { return Ok::<_, Fault>(None) };
            admission.pace(chunk.len()).await;
            Ok(Some((chunk, (chunks, admission))))
        }))
    }

    /// A web page can make a browser send any request to a name of the page's own that leads here, but cannot choose
    /// the `Host`. Loopback is what a reverse proxy sends unless told otherwise.
    fn is_own_host(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host().to_ascii_lowercase();
        let address = name.trim_matches(['[', ']']).parse::<IpAddr>();
        Some(&*name) == self.base.host_str() || name == "localhost" || address.is_ok_and(|it| it.is_loopback())
    }

    fn complain(&self, ticket: &Ticket, fault: &Fault) {
        if *fault == Fault::NotFound {
            return;
        }
        self.catalog.resources.metrics.failed_requests.inc();
        if lock(&self.complaints).allows() {
            tracing::warn!("[gateway] cannot play {}: {fault}", host_of(&ticket.source).unwrap_or_default());
        }
    }
}

fn with(mut response: Response, name: HeaderName, value: impl TryInto<HeaderValue>) -> Response {
    response.headers_mut().extend(value.try_into().ok().map(|value| (name, value)));
    response
}
