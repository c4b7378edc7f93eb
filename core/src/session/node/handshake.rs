//! From a new connection to its welcome.

use super::access::{Member, Token};
use super::clients::Admission;
use super::state::{Shared, State};
use crate::config::Endpoint;
use crate::fields::hello::ACCEPT_FORMATS;
use crate::fields::welcome::{NEGOTIATED_FORMAT, NODE, WARP_ACTIVE};
use crate::fields::{PROTOCOL_VERSION, WELCOME_HASH, names};
use crate::message::Message;
use crate::protocol::{BASELINE_FORMAT, Role, SUBPROTOCOLS, VERSION, action};
use crate::request::Client;
use crate::session::dialect::Dialect;
use crate::session::wire::{Event, Wire};
use crate::transport::{Incoming, Refused};
use crate::upgrade::Upgrade;
use anyhow::{Context, Result, bail};
use http::header::SEC_WEBSOCKET_PROTOCOL;
use http::{HeaderMap, HeaderValue};
use std::net::IpAddr;

/// A watchdog that has been welcomed.
pub struct Welcomed {
    pub wire: Wire,
    pub peer: Peer,
    pub token: Token,
    /// What it sent in place of a hello, as it does if a proxy hid our echo of the subprotocol.
    pub early: Option<Message>,
}

/// Who is at the other end of a connection.
pub struct Peer {
    /// `None` is this machine.
    pub address: Option<IpAddr>,
    pub member: Member,
    pub admission: Admission,
}

pub async fn greet(
    node: &Shared,
    state: &State,
    mut incoming: Box<dyn Incoming>,
    endpoint: Endpoint,
) -> Result<Welcomed> {
    let (offer, admitted) = admit(node, state, &mut *incoming).await?;
    let peer = match admitted {
        Ok(peer) => peer,
        Err(refused) => {
            incoming.refuse(refused.clone()).await?;
            bail!(refused);
        }
    };
    peer.address.inspect(|&address| incoming.set_client(address));
    let token = Token::offered(&offer);
    let subprotocol = choose_subprotocol(&offer, &state.parts.dialect);
    let mut upgrade = Upgrade::accept(incoming, endpoint, offer);
    upgrade
        .answer
        .extend(subprotocol.map(HeaderValue::from_str).transpose()?.map(|echo| (SEC_WEBSOCKET_PROTOCOL, echo)));
    let meter = upgrade.meter.clone();
    let link = state.parts.upgrader.handle(upgrade).await?.link;
    let mut wire = Wire::new(Role::Node, link, meter, node.monitor.clone());
    if subprotocol.is_some_and(|name| state.parts.dialect.is_symmetric(name)) {
        wire.make_symmetric();
    }

    let (version, mut early) = match subprotocol {
        Some(_) => (VERSION, Some(first_message(state, &mut wire, &peer.admission).await?)),
        None => (2, None),
    };
    let hello = early.take_if(|first| first.action() == action::CLIENT_HELLO).unwrap_or_default();
    send_welcome(state, &mut wire, &hello, version)?;
    Ok(Welcomed { wire, peer, token, early })
}

/// Reads the offer and decides on it. The connection is counted from before that, so that one address cannot
/// fill the node with upgrades that never finish.
async fn admit(
    node: &Shared,
    state: &State,
    incoming: &mut dyn Incoming,
) -> Result<(HeaderMap, Result<Peer, Refused>)> {
    let access = &state.parts.access;
    let peer = incoming.peer();
    let presumed = access.address(peer, &HeaderMap::new()).filter(|_| !access.is_proxy(peer));
    let presumed = Client::of(None, presumed);
    let mut counted = state.clients.connect(presumed.clone());
    let _refusal_permit = match counted {
        Ok(_) => None,
        Err(_) => Some(state.clients.refusal_permit().context("too many connections wait to be refused")?),
    };
    let shutdown = &node.dispatcher.context().shutdown;
    let offer = shutdown.run_until_cancelled(incoming.offer()).await.context("the node is stopping")??;
    let address = access.address(peer, &offer);
    let allowed = access.admit(&offer);
    let member = allowed.clone().unwrap_or_default();
    let client = Client::of(member.as_ref(), address);
    if client != presumed {
        drop(counted);
        counted = state.clients.connect(client);
    }
    let admitted =
        allowed.and(counted).inspect_err(|refused| state.clients.warn_of_refusal(member.as_deref(), address, refused));
    Ok((offer, admitted.map(|admission| Peer { address, member, admission })))
}

async fn first_message(state: &State, wire: &mut Wire, admission: &Admission) -> Result<Message> {
    loop {
        if let Event::Frame(bytes, message) = wire.next().await? {
            state.clients.count_frame(admission, bytes, false)?;
            if let Some(message) = message {
                return Ok(message);
            }
        }
    }
}

fn send_welcome(state: &State, wire: &mut Wire, hello: &Message, version: u8) -> Result<()> {
    let parts = &state.parts;
    let known = |name: &str| parts.formats.iter().find(|format| format.name == name);
    let mut wanted = names(ACCEPT_FORMATS.get(hello)).into_iter();
    let chosen = wanted.find(|name| name == BASELINE_FORMAT || known(name).is_some()).unwrap_or(BASELINE_FORMAT.into());

    let mut welcome = Message::new(action::WELCOME)
        .and(PROTOCOL_VERSION, &version.into())
        .and(NODE, &parts.name)
        .and(WARP_ACTIVE, &false)
        .and_some(NEGOTIATED_FORMAT, (version == VERSION).then_some(&chosen));
    let mut confirmation = Message::new(action::WELCOME_CACHED);
    confirmation.fill_from(&welcome);
    welcome.fill_from(&state.welcome);
    (parts.describe)(&mut welcome);
    let is_remembered = WELCOME_HASH.get(hello) == WELCOME_HASH.get(&welcome);
    wire.send(if is_remembered { confirmation } else { welcome.clone() })?;
    wire.start(known(&chosen).cloned(), &parts.dialect, hello, &welcome)
}

fn choose_subprotocol<'a>(offer: &HeaderMap, dialect: &'a Dialect) -> Option<&'a str> {
    let known = || dialect.subprotocols.iter().map(String::as_str).chain(SUBPROTOCOLS);
    let lines = offer.get_all(SEC_WEBSOCKET_PROTOCOL).iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).find_map(|name| known().find(|known| *known == name.trim()))
}
