//! What turns tracks into one URL that plays.

use super::engine::{Media, Outcome};
use super::job::Job;
use super::policy::Policy;
use super::tracks::Tracks;
use crate::store::Store;
use anyhow::Result;
use async_trait::async_trait;
use http::HeaderMap;
use serde::{Deserialize, Serialize};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

/// Serves media that a player cannot get from the site itself. A node has at most one, which outlives reloads.
///
/// Building a gateway starts nothing, since `meshdog check` builds it too.
#[async_trait]
pub trait Gateway: Send + Sync + 'static {
    /// Whether its options let it serve in this process. If not, nothing else is called.
    fn is_enabled(&self) -> bool;

    /// It is called once, before any other call but `is_enabled` and `store`. An error stops the process from starting.
    async fn start(&self, node: NodeHandle) -> Result<()>;

    /// The stream that plays `tracks` on the player of `job`. After an error the answer is [`Tracks::otherwise`].
    async fn publish(&self, job: &Job, tracks: &Tracks) -> Result<Media>;

    /// Whether `url` is one of its own that would play now. It must be quick, since it is asked of every answer.
    /// Such a URL is exempt from the address rule, and is served from a cache only while this holds.
    fn serves(&self, url: &str) -> bool;

    /// The videos that players are reading from it.
    fn streams(&self) -> Vec<Stream> {
        Vec::new()
    }

    /// The media that it keeps, for `meshdog cache`.
    fn store(&self) -> Option<&dyn Store> {
        None
    }

    /// Takes no more requests, and finishes those under way. The future is dropped when the time for that is up.
    async fn stop(&self);
}

/// A video that players are reading from a gateway.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stream {
    /// The host of its page.
    pub host: String,
    /// What the site calls it.
    pub title: Option<String>,
    /// The height of its picture.
    pub height: Option<u32>,
    /// Whether it is a live stream.
    pub is_live: bool,
    /// How much of it has been sent, to all its players.
    pub sent_bytes: u64,
}

/// The node that a gateway belongs to.
pub type NodeHandle = Arc<dyn GatewayHost>;

/// What a gateway can ask of its node. Each answer follows the config as it stands now.
#[async_trait]
pub trait GatewayHost: Send + Sync + 'static {
    /// Offers `job` to the engines, past every cache.
    async fn extract(&self, job: Job) -> Outcome;

    /// Which addresses a URL may lead to.
    fn policy(&self) -> Policy;

    /// The address of whoever sent an HTTP request, as trusted proxies report it.
    fn client_address(&self, peer: SocketAddr, headers: &HeaderMap) -> IpAddr;
}
