//! The upgrade: the first frame in each direction is a JSON head.

use crate::link::{ByteStream, StreamLink};
use anyhow::{Context, Result, ensure};
use meshdog_core::futures_util::{SinkExt, StreamExt};
use meshdog_core::http::{HeaderMap, HeaderName, StatusCode};
use meshdog_core::reassembly::Reassembly;
use meshdog_core::{Frame, FrameKind, Incoming, Link, Refused, async_trait};
use serde::{Deserialize, Serialize};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

const VERSION: u32 = 1;
const MAX_HEAD_BYTES: usize = 32 << 10;

#[derive(Serialize, Deserialize)]
struct Head {
    version: u32,
    #[serde(default)]
    headers: Vec<(String, String)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    refused: Option<Refusal>,
}

#[derive(Serialize, Deserialize)]
struct Refusal {
    status: u16,
    reason: String,
}

/// A connection before its upgrade.
pub struct Opening(StreamLink);

impl Opening {
    pub fn new(stream: Box<dyn ByteStream>) -> Self {
        Self(StreamLink::new(stream, MAX_HEAD_BYTES))
    }

    /// The dialling side: offers `headers`, and returns those of the answer.
    pub async fn upgrade(mut self, headers: &HeaderMap) -> Result<(HeaderMap, Link)> {
        self.send(headers, None).await?;
        Ok((self.receive().await?, self.0.upgraded(None)))
    }

    async fn send(&mut self, headers: &HeaderMap, refused: Option<Refusal>) -> Result<()> {
        let headers = (headers.iter())
            .map(|(name, value)| Ok((name.to_string(), str::from_utf8(value.as_bytes())?.into())))
            .collect::<Result<_>>()?;
        let head = serde_json::to_vec(&Head { version: VERSION, headers, refused })?;
        self.0.send(Frame::new(FrameKind::Text, head)).await
    }

    async fn receive(&mut self) -> Result<HeaderMap> {
        let frame = self.0.next().await.context("the peer hung up during the upgrade")??;
        // The parser's own message could quote a token.
        let head: Head = serde_json::from_slice(&frame.payload).ok().context("the first frame is not a head")?;
        if let Some(Refusal { status, reason }) = head.refused {
            return Err(Refused { status: StatusCode::from_u16(status)?, reason }.into());
        }
        ensure!(head.version == VERSION, "version {} of the framing is not supported, only {VERSION}", head.version);
        (head.headers.into_iter()).map(|(name, value)| Ok((HeaderName::try_from(name)?, value.try_into()?))).collect()
    }

    async fn turn_away(&mut self, status: StatusCode, reason: String) -> Result<()> {
        self.send(&HeaderMap::new(), Some(Refusal { status: status.as_u16(), reason })).await
    }
}

/// The listening side.
pub struct Accepted {
    opening: Opening,
    peer: Option<SocketAddr>,
    client: Option<IpAddr>,
    reassembly: Arc<Reassembly>,
}

impl Accepted {
    pub fn new(stream: Box<dyn ByteStream>, peer: Option<SocketAddr>, reassembly: Arc<Reassembly>) -> Self {
        Self { opening: Opening::new(stream), peer, client: peer.map(|peer| peer.ip()), reassembly }
    }
}

#[async_trait]
impl Incoming for Accepted {
    fn peer(&self) -> Option<SocketAddr> {
        self.peer
    }

    async fn offer(&mut self) -> Result<HeaderMap> {
        let offer = self.opening.receive().await;
        if let Err(error) = &offer {
            self.opening.turn_away(StatusCode::BAD_REQUEST, error.to_string()).await.ok();
        }
        offer
    }

    fn set_client(&mut self, address: IpAddr) {
        self.client = Some(address);
    }

    async fn accept(mut self: Box<Self>, headers: HeaderMap) -> Result<Link> {
        self.opening.send(&headers, None).await?;
        let quota = self.client.map(|client| self.reassembly.clone().quota(client));
        Ok(self.opening.0.upgraded(quota))
    }

    async fn refuse(mut self: Box<Self>, refused: Refused) -> Result<()> {
        self.opening.turn_away(refused.status, refused.reason).await
    }
}
