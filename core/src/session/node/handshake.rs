//! From a new connection to its welcome.

use super::clients::{Client, Place};
use super::{Node, Parts};
use crate::protocol::{BASELINE_FORMAT, SUBPROTOCOLS, VERSION, action};
use crate::session::wire::Wire;
use crate::{Endpoint, Incoming, Message, Origin, Refused, Result, Role, Upgrade};
use anyhow::{Context, bail};
use http::header::SEC_WEBSOCKET_PROTOCOL;
use http::{HeaderMap, HeaderValue};
use sha2::{Digest, Sha256};
use std::net::IpAddr;
use std::sync::Arc;

/// A watchdog that has been welcomed.
pub struct Guest {
    pub wire: Wire,
    pub origin: Arc<Origin>,
    /// What it sent in place of a hello, as it does if a proxy hid our echo of the subprotocol.
    pub early: Option<Message>,
    pub _place: Place,
}

/// The hash covers only what follows from config, so that the nodes of a fleet agree on it.
pub fn fixed_welcome(parts: &Parts) -> Message {
    let mut features = Vec::from_iter(parts.compresses.then(|| "v3_compression".into()));
    features.push("welcome_hash_ack".into());
    let binary = parts.formats.iter().filter(|format| format.name != BASELINE_FORMAT);
    features.extend(binary.map(|format| format!("{}_format", format.name)));
    let mut welcome = Message::new(action::WELCOME)
        .with("engines", parts.engines.iter().map(|(name, _)| name).collect::<Vec<_>>())
        .with_str("server_version", env!("CARGO_PKG_VERSION"));
    parts.dialect.extend_welcome(&mut welcome, features);
    let hash = hex::encode(&Sha256::digest(welcome.as_json())[..12]);
    welcome.with_str("welcome_hash", &hash)
}

impl Node {
    pub(super) async fn greet(&self, mut incoming: Box<dyn Incoming>, endpoint: Endpoint) -> Result<Guest> {
        let (offer, admitted) = self.admit(&mut *incoming).await?;
        let (address, client, place) = match admitted {
            Ok(admitted) => admitted,
            Err(refused) => {
                incoming.refuse(refused.clone()).await?;
                bail!(refused);
            }
        };
        let subprotocol = choose_subprotocol(&offer);
        let mut upgrade = Upgrade::accept(incoming, endpoint, offer);
        upgrade.answer.extend(subprotocol.map(|name| (SEC_WEBSOCKET_PROTOCOL, HeaderValue::from_static(name))));
        let meter = upgrade.meter.clone();
        let link = self.parts.upgrader.handle(upgrade).await?.link;
        let mut wire = Wire::new(Role::Node, link, meter, self.parts.context.monitor.clone());

        let (version, mut early) = match subprotocol {
            Some(_) => (VERSION, Some(wire.next_message().await?)),
            None => (2, None),
        };
        let hello = early.take_if(|first| first.action() == action::CLIENT_HELLO).unwrap_or_default();
        self.send_welcome(&mut wire, &hello, version)?;
        let origin = Arc::new(Origin { address, outbox: wire.outbox(), client });
        Ok(Guest { wire, origin, early, _place: place })
    }

    /// Reads the offer and decides on it. The connection is counted from before that, so that one address cannot
    /// fill the node with upgrades that never finish.
    async fn admit(&self, incoming: &mut dyn Incoming) -> Result<(HeaderMap, Result<Admitted, Refused>)> {
        let (access, peer) = (&self.parts.access, incoming.peer());
        let presumed = access.address(peer, &HeaderMap::new()).filter(|_| !access.is_proxy(peer));
        let mut counted = self.clients.connect(presumed);
        let _refusal_place = match counted {
            Ok(_) => None,
            Err(_) => Some(self.clients.refusal_place().context("too many connections wait to be refused")?),
        };
        let offer = self
            .parts
            .context
            .shutdown
            .run_until_cancelled(incoming.offer())
            .await
            .context("the node is stopping")??;
        let address = access.address(peer, &offer);
        if address != presumed {
            drop(counted);
            counted = self.clients.connect(address);
        }
        let admitted = access.admit(&offer).and(counted).map(|(client, place)| (address, client, place));
        Ok((offer, admitted))
    }

    fn send_welcome(&self, wire: &mut Wire, hello: &Message, version: u8) -> Result<()> {
        let wanted = hello.get::<Vec<serde_json::Value>>("accept_formats").unwrap_or_default();
        let known = |name: &str| self.parts.formats.iter().find(|format| format.name == name);
        let mut names = wanted.iter().filter_map(|name| name.as_str());
        let chosen = names.find(|&name| name == BASELINE_FORMAT || known(name).is_some()).unwrap_or(BASELINE_FORMAT);

        let mut welcome = Message::new(action::WELCOME)
            .with("protocol_version", version)
            .with_str("node", &self.parts.name)
            .with("warp_active", false);
        if version == VERSION {
            welcome.set_str("negotiated_format", chosen);
        }
        let short = welcome.clone();
        welcome.fill_from(&self.welcome);
        self.parts.engines.iter().for_each(|(_, engine)| engine.describe(&mut welcome));
        if hello.raw("welcome_hash") == self.welcome.raw("welcome_hash") {
            let mut confirmation = Message::new(action::WELCOME_CACHED);
            confirmation.fill_from(&short);
            wire.send(confirmation)?;
        } else {
            wire.send(welcome.clone())?;
        }
        wire.start(known(chosen).cloned(), &self.parts.dialect, hello, &welcome)
    }
}

type Admitted = (Option<IpAddr>, Arc<Client>, Place);

fn choose_subprotocol(offer: &HeaderMap) -> Option<&'static str> {
    let lines = offer.get_all(SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).find_map(|name| SUBPROTOCOLS.into_iter().find(|known| *known == name.trim()))
}
