//! An upgrade request on its way from an HTTP server to the node, and the node's answer on its way back.

use crate::link::link_with_quota;
use crate::reader::Framing;
use crate::upgrade;
use anyhow::{Context, Result};
use http::header::{CONNECTION, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, StatusCode};
use hyper::upgrade::OnUpgrade;
use meshdog_core::reassembly::Reassembly;
use meshdog_core::{Incoming, Link, Refused, async_trait};
use meshdog_http::{Response, text, unwrap_upgraded};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use tokio::sync::oneshot;

/// A valid upgrade request that the node has yet to answer.
pub struct PendingUpgrade {
    peer: SocketAddr,
    client: IpAddr,
    offer: HeaderMap,
    upgrade: OnUpgrade,
    reply: oneshot::Sender<Response>,
    reassembly: Arc<Reassembly>,
}

impl PendingUpgrade {
    /// Checks `request`. The future gives the response to it, once the node has decided.
    pub fn new(
        mut request: http::Request<()>,
        peer: SocketAddr,
        reassembly: Arc<Reassembly>,
    ) -> Result<(Box<Self>, impl Future<Output = Response>), Refused> {
        upgrade::check_request(&request)?;
        let upgrade = hyper::upgrade::on(&mut request);
        let offer = request.into_parts().0.headers;
        let (reply, response) = oneshot::channel();
        let pending = Self { peer, client: peer.ip(), offer, upgrade, reply, reassembly };
        let unanswered = |_| text(StatusCode::SERVICE_UNAVAILABLE, "the node is full, or is stopping\n");
        Ok((Box::new(pending), async move { response.await.unwrap_or_else(unanswered) }))
    }
}

#[async_trait]
impl Incoming for PendingUpgrade {
    fn peer(&self) -> Option<SocketAddr> {
        Some(self.peer)
    }

    fn set_client(&mut self, address: IpAddr) {
        self.client = address;
    }

    async fn offer(&mut self) -> Result<HeaderMap> {
        Ok(self.offer.clone())
    }

    async fn accept(self: Box<Self>, mut headers: HeaderMap) -> Result<Link> {
        upgrade::accept(&mut headers, &self.offer)?;
        let framing = Framing {
            is_client: false,
            deflate: upgrade::agrees_on_deflate(&headers),
            max_message_bytes: self.reassembly.max_message_bytes,
        };
        let mut response = Response::default();
        *response.status_mut() = StatusCode::SWITCHING_PROTOCOLS;
        *response.headers_mut() = headers;
        self.reply.send(response).ok().context("the peer left before the answer")?;
        let (io, early) = unwrap_upgraded(self.upgrade.await?);
        Ok(link_with_quota(io, &early, framing, Some(self.reassembly.quota(self.client))))
    }

    async fn refuse(self: Box<Self>, refused: Refused) -> Result<()> {
        self.reply.send(refusal(&refused)).ok().context("the peer left before the answer")
    }
}

/// The response that says `refused`, and ends the connection.
pub fn refusal(refused: &Refused) -> Response {
    let mut response = text(refused.status, format!("{}\n", refused.reason));
    let headers = response.headers_mut();
    match refused.status {
        StatusCode::UPGRADE_REQUIRED => headers.extend(upgrade::protocol_headers()),
        StatusCode::UNAUTHORIZED => headers.extend([(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))]),
        _ => {}
    }
    headers.append(CONNECTION, HeaderValue::from_static("close"));
    response
}
