//! What answers requests.

use crate::body::Body;
use futures_util::future::BoxFuture;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode};
use std::net::SocketAddr;
use std::sync::Arc;

/// A request. Its extensions hold the [`Peer`].
pub type Request = http::Request<Body>;
/// A response.
pub type Response = http::Response<Body>;

/// The other end of a request's connection. An IPv4 address is never in its IPv6 form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer(pub SocketAddr);

/// A function from a request to its response. Clones share it.
#[derive(Clone)]
pub struct Service(Arc<dyn Fn(Request) -> BoxFuture<'static, Response> + Send + Sync>);

impl Service {
    /// A service that answers with `respond`. Its future is dropped if the peer hangs up first.
    pub fn new<F>(respond: impl Fn(Request) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Response> + Send + 'static,
    {
        Self(Arc::new(move |request| Box::pin(respond(request))))
    }

    /// The response to `request`.
    pub fn call(&self, request: Request) -> BoxFuture<'static, Response> {
        self.0(request)
    }
}

/// A response in plain text.
pub fn text(status: StatusCode, text: impl Into<String>) -> Response {
    let mut response = Response::new(text.into().into());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response
}
