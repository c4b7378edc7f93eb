//! RFC 7692 permessage-deflate, as message-level middleware over any transport.

mod deflate;
mod inflate;
mod terms;

use crate::filter::FrameFilter;
use crate::protocol::Role;
use crate::transport::{Connection, Frame, FrameKind};
use crate::upgrade::{Upgrade, Upgrader};
use anyhow::{Context, Result, ensure};
use deflate::{Deflater, Pool};
use http::HeaderValue;
use http::header::SEC_WEBSOCKET_EXTENSIONS;
use inflate::Inflater;
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use terms::{Direction, Terms};
use tower::Layer;

/// A link whose peer takes its context over needs 40 KiB to inflate, for as long as it is open.
/// Past this many links, a node asks new peers not to.
const LINKS_WITH_TAKEOVER: usize = 256;

/// The options of [`CompressionLayer`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CompressionOptions {
    /// From 1, the quickest, to 9, the smallest.
    pub level: u32,
}

impl Default for CompressionOptions {
    fn default() -> Self {
        Self { level: 1 }
    }
}

/// Offers or accepts permessage-deflate in the upgrade and, if it is agreed, compresses the link.
#[derive(Clone)]
pub struct CompressionLayer(Arc<Pool>);

impl CompressionLayer {
    /// Checks the options.
    pub fn new(options: CompressionOptions) -> Result<Self> {
        ensure!((1..=9).contains(&options.level), "`level` must be from 1 to 9, not {}", options.level);
        Ok(Self(Arc::new(Pool::new(options.level))))
    }

    async fn upgrade(self, mut upgrade: Upgrade, inner: Upgrader) -> Result<Connection> {
        if upgrade.role() == Role::Watchdog {
            upgrade.offer.append(SEC_WEBSOCKET_EXTENSIONS, HeaderValue::from_static(terms::OFFER));
            let connection = inner.handle(upgrade).await?;
            let terms = Terms::from_answer(&connection.headers).context("the node's permessage-deflate is invalid")?;
            return Ok(self.apply(connection, terms.map(|terms| (terms.client, terms.server))));
        }
        let mut terms = Terms::from_offer(&upgrade.offer);
        if let Some(terms) = &mut terms {
            terms.client.resets |= Arc::strong_count(&self.0) > LINKS_WITH_TAKEOVER;
            upgrade.answer.append(SEC_WEBSOCKET_EXTENSIONS, terms.answer().try_into()?);
        }
        let connection = inner.handle(upgrade).await?;
        Ok(self.apply(connection, terms.map(|terms| (terms.server, terms.client))))
    }

    fn apply(self, connection: Connection, directions: Option<(Direction, Direction)>) -> Connection {
        let Some((ours, theirs)) = directions else { return connection };
        connection.filtered(Compressed { deflater: Deflater::new(self.0, ours), inflater: Inflater::new(theirs) })
    }
}

impl Layer<Upgrader> for CompressionLayer {
    type Service = Upgrader;

    fn layer(&self, inner: Upgrader) -> Upgrader {
        let layer = self.clone();
        inner.wrap(move |upgrade, inner| layer.clone().upgrade(upgrade, inner))
    }
}

struct Compressed {
    deflater: Deflater,
    inflater: Inflater,
}

impl FrameFilter for Compressed {
    fn outgoing(&mut self, frame: Frame) -> Result<Frame> {
        Ok(match self.deflater.deflate(&frame.payload)? {
            Some(payload) => Frame { compressed: true, ..Frame::new(frame.kind, payload) },
            None => frame,
        })
    }

    fn incoming(&mut self, frame: Frame) -> Result<Frame> {
        if !frame.compressed {
            return Ok(frame);
        }
        let payload = self.inflater.inflate(&frame.payload)?;
        ensure!(frame.kind == FrameKind::Binary || str::from_utf8(&payload).is_ok(), "a Text frame is not UTF-8");
        Ok(Frame::new(frame.kind, payload))
    }
}

#[cfg(test)]
mod tests;
