//! What a node's links share, as one config has it.

use super::access::Access;
use super::clients::Clients;
use super::limits::Limits;
use crate::codec::Formats;
use crate::dispatcher::{Actions, Dispatcher};
use crate::fields::WELCOME_HASH;
use crate::fields::welcome::SERVER_VERSION;
use crate::message::Message;
use crate::monitor::Monitor;
use crate::protocol::{BASELINE_FORMAT, EXPIRY_FEATURE, action};
use crate::session::dialect::Dialect;
use crate::sync::Current;
use crate::upgrade::Upgrader;
use sha2::{Digest, Sha256};
use std::sync::Arc;
use tokio_util::sync::CancellationToken;

/// Everything that config makes of a node.
#[derive(Clone)]
pub struct Parts {
    /// What its welcome calls it.
    pub name: String,
    /// Who may connect.
    pub access: Access,
    /// How much they may ask.
    pub limits: Limits,
    /// The link layers.
    pub upgrader: Upgrader,
    /// The features of those layers, for the welcome.
    pub link_features: Vec<&'static str>,
    /// The formats that it speaks.
    pub formats: Formats,
    /// Additions to the protocol.
    pub dialect: Dialect,
    /// A digest of what a handshake settles. When that changes, each link is drained, and its watchdog dials again.
    pub handshake_digest: u64,
    /// What it serves.
    pub actions: Actions,
    /// More fields for the welcome, which count toward its hash.
    pub welcome: Message,
    /// Adds the fields to a welcome that do not follow from config, such as versions.
    pub describe: Arc<dyn Fn(&mut Message) + Send + Sync>,
}

/// What lasts for as long as the node.
pub struct Shared {
    pub dispatcher: Dispatcher,
    /// Of its own links. An embedded node's are not its watchdog's.
    pub monitor: Arc<Monitor>,
    pub state: Current<State>,
}

pub struct State {
    pub parts: Parts,
    pub clients: Arc<Clients>,
    /// The part of the welcome that follows from config, with its hash, on which the nodes of a fleet so agree.
    pub welcome: Message,
    /// Cancelled when a reload replaces this state, or the process begins to stop.
    pub ended: CancellationToken,
}

impl State {
    pub fn new(parts: Parts, earlier: Option<&Self>, shutdown: &CancellationToken) -> Self {
        let unchanged = earlier.filter(|earlier| earlier.parts.limits == parts.limits);
        Self {
            clients: unchanged.map_or_else(|| Arc::new(Clients::new(parts.limits)), |it| it.clients.clone()),
            welcome: fixed_welcome(&parts),
            ended: shutdown.child_token(),
            parts,
        }
    }
}

fn fixed_welcome(parts: &Parts) -> Message {
    let binary = parts.formats.iter().filter(|format| format.name != BASELINE_FORMAT);
    let actions = parts.actions.table.iter().map(|&(name, _)| name).filter(|&name| name != action::RESOLVE);
    let features = (parts.link_features.iter().copied().chain(["welcome_hash_ack"]).map(String::from))
        .chain(binary.map(|format| format!("{}_format", format.name)))
        .chain([EXPIRY_FEATURE].into_iter().chain(actions).map(String::from));
    let mut welcome = Message::new(action::WELCOME);
    welcome.fill_from(&parts.welcome);
    SERVER_VERSION.set(&mut welcome, env!("CARGO_PKG_VERSION"));
    parts.dialect.extend_welcome(&mut welcome, features.collect());
    let hash = hex::encode(&Sha256::digest(welcome.as_json())[..12]);
    welcome.and(WELCOME_HASH, &hash)
}
