//! From the upgrade to the welcome, for v1 to v3.1.

use super::upstream::{Peer, Upstream};
use crate::codec::Formats;
use crate::context::ClientId;
use crate::fields::hello::{ACCEPT_FORMATS, CLIENT_ID};
use crate::fields::welcome::{NEGOTIATED_FORMAT, NODE, STORED_AT};
use crate::fields::{FEATURES, PROTOCOL_VERSION, WELCOME_HASH, names};
use crate::message::Message;
use crate::monitor::milliseconds;
use crate::protocol::{BASELINE_FORMAT, Role, SUBPROTOCOLS, VERSION, action};
use crate::route::LinkInfo;
use crate::session::wire::{Event, Wire};
use crate::sync::lock;
use crate::upgrade::Upgrade;
use anyhow::{Result, bail, ensure};
use http::header::{AUTHORIZATION, SEC_WEBSOCKET_EXTENSIONS, SEC_WEBSOCKET_PROTOCOL};
use http::{HeaderMap, HeaderValue};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tokio::time::{Instant, timeout};
use tracing::debug;

/// A node that echoes no subprotocol and sends no welcome by then speaks v1.
const V1_AFTER: Duration = Duration::from_secs(1);
/// The node says when a welcome is stale, so this only has to be finite.
const WELCOME_LIFETIME: Duration = Duration::from_hours(24 * 365);

/// The handshake failed in a way that the next one will avoid.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Renegotiate(String);

/// A link, and what has been agreed on it so far.
pub(super) struct Greeted {
    pub upstream: Arc<Upstream>,
    pub peer: Arc<Peer>,
    pub wire: Wire,
    pub info: LinkInfo,
    /// False on a v1 link, where a late welcome still counts.
    pub is_welcomed: bool,
    hello: Message,
    offered: Formats,
    remembered: Option<Message>,
}

pub(super) async fn greet(upstream: Arc<Upstream>, peer: Arc<Peer>) -> Result<Greeted> {
    let mut greeted = upgrade(upstream, peer).await?;
    let upgraded = Instant::now();
    if greeted.info.subprotocol.is_some() {
        greeted.send_hello().await?;
        let welcome = greeted.next_welcome().await?;
        greeted.accept(welcome).await?;
    } else if let Ok(welcome) = timeout(V1_AFTER, greeted.next_welcome()).await {
        greeted.accept(welcome?).await?;
    } else {
        greeted.wire.start(None, &greeted.upstream.dialect, &Message::default(), &Message::default())?;
    }
    greeted.info.round_trip_ms = milliseconds(upgraded.elapsed());
    Ok(greeted)
}

async fn upgrade(upstream: Arc<Upstream>, peer: Arc<Peer>) -> Result<Greeted> {
    let started = Instant::now();
    let offered = Vec::from_iter(upstream.dialect.subprotocols.iter().map(String::as_str).chain([SUBPROTOCOLS[0]]));
    let mut offer = HeaderMap::from_iter([(SEC_WEBSOCKET_PROTOCOL, HeaderValue::try_from(offered.join(", "))?)]);
    offer.extend(peer.authorization.clone().map(|token| (AUTHORIZATION, token)));
    let upgrade = Upgrade::dial(upstream.transports.get(&peer.endpoint)?, peer.endpoint.clone(), offer);
    let meter = upgrade.meter.clone();
    let connection = upstream.upgrader.handle(upgrade).await?;

    let header =
        |name| connection.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
    let subprotocol = header(SEC_WEBSOCKET_PROTOCOL).filter(|echo| !echo.trim().is_empty());
    let echo = subprotocol.as_deref().unwrap_or("<none>");
    debug!("[mesh][v3] negotiated subprotocol={echo} v3={}", subprotocol.is_some());
    ensure!(
        subprotocol.is_none() || offered.contains(&echo),
        "the node chose the subprotocol `{echo}`, which was not offered"
    );
    let is_symmetric = upstream.dialect.is_symmetric(echo);
    let info = LinkInfo {
        compression: connection.link.compression().or_else(|| header(SEC_WEBSOCKET_EXTENSIONS)),
        url: connection.endpoint,
        node: None,
        subprotocol,
        version: 1,
        format: BASELINE_FORMAT.into(),
        welcome_cached: false,
        extensions: Vec::new(),
        features: Vec::new(),
        upgrade_ms: milliseconds(started.elapsed()),
        round_trip_ms: 0.0,
    };
    let mut wire = Wire::new(Role::Watchdog, connection.link, meter, upstream.context.monitor.clone());
    if is_symmetric {
        wire.make_symmetric();
    }
    Ok(Greeted {
        upstream,
        peer,
        wire,
        info,
        is_welcomed: false,
        hello: Message::default(),
        offered: Vec::new(),
        remembered: None,
    })
}

impl Greeted {
    async fn send_hello(&mut self) -> Result<()> {
        let entry = self.upstream.welcomes.get(&self.info.url.welcome_key()).await;
        let history = lock(&self.peer.history);
        let remembered = entry.and_then(|entry| Message::parse(&*entry).ok());
        self.remembered = remembered.filter(|welcome| WELCOME_HASH.get(welcome).is_some() && !history.owes_welcome);
        self.offered = self.upstream.formats.clone();
        self.offered.retain(|format| !history.json_only && !history.broken_formats.contains(&format.name));
        let mut formats: Vec<_> = self.offered.iter().map(|format| format.name.as_str().into()).collect();
        if formats.is_empty() {
            formats.push(BASELINE_FORMAT.into());
        }
        // The hash is written even when it is null.
        self.hello = Message::new(action::CLIENT_HELLO)
            .with(WELCOME_HASH.name, self.remembered.as_ref().and_then(|welcome| WELCOME_HASH.get(welcome)))
            .and_some(CLIENT_ID, self.upstream.context.get().map(|ClientId(id)| &**id))
            .and(ACCEPT_FORMATS, &formats);
        self.upstream.dialect.extend_hello(&mut self.hello);
        self.wire.send(self.hello.clone()).map(drop)
    }

    async fn next_welcome(&mut self) -> Result<Message> {
        loop {
            let Event::Frame(_, Some(message)) = self.wire.next().await? else { continue };
            match &*message.action() {
                action::WELCOME | action::WELCOME_CACHED => return Ok(message),
                early => self.wire.complain(format_args!("dropped `{early}`, which came before the welcome")),
            }
        }
    }

    /// Takes on the version, format and features of `welcome`.
    pub async fn accept(&mut self, mut welcome: Message) -> Result<()> {
        self.info.welcome_cached = welcome.action() == action::WELCOME_CACHED;
        let format_name = NEGOTIATED_FORMAT.get(&welcome).unwrap_or(BASELINE_FORMAT.into()).into_owned();
        if self.info.welcome_cached {
            welcome.fill_from(&self.recall()?);
        } else {
            self.remember(&welcome).await;
        }
        let format = self.offered.iter().find(|format| format.name == format_name).cloned();
        if format.is_none() && format_name != BASELINE_FORMAT {
            let was_json_only = std::mem::replace(&mut lock(&self.peer.history).json_only, true);
            return fail(format!("the node chose the format `{format_name}`, which was not offered"), was_json_only);
        }
        self.wire.start(format, &self.upstream.dialect, &self.hello, &welcome)?;

        let unstated = if self.info.subprotocol.is_some() { VERSION } else { 2 };
        let stated = PROTOCOL_VERSION.get(&welcome).and_then(|number| number.as_f64());
        self.info.features = names(FEATURES.get(&welcome));
        self.info.version = stated.map_or(unstated, |stated| (stated as u8).clamp(1, VERSION));
        self.info.node = NODE.get(&welcome).map(Into::into);
        self.info.format = format_name;
        self.info.extensions = self.wire.hooks.names();
        self.is_welcomed = true;
        let LinkInfo { version, format, welcome_cached, extensions, .. } = &self.info;
        debug!("[mesh] welcomed: version={version} format={format} cached={welcome_cached} extensions={extensions:?}");
        Ok(())
    }

    fn recall(&mut self) -> Result<Message> {
        self.remembered.take().map(Ok).unwrap_or_else(|| {
            let already_owed = std::mem::replace(&mut lock(&self.peer.history).owes_welcome, true);
            fail("the node confirmed a welcome that we do not have".into(), already_owed)
        })
    }

    async fn remember(&mut self, welcome: &Message) {
        lock(&self.peer.history).owes_welcome = false;
        if WELCOME_HASH.get(welcome).is_some() {
            let now = SystemTime::now();
            let stored_at = jiff::Timestamp::try_from(now).ok().map(|now| format!("{now:.7}"));
            let mut entry = welcome.clone().and_some(STORED_AT, stored_at.as_deref());
            entry.retain(|name| name != "action" && name != NEGOTIATED_FORMAT.name);
            self.upstream
                .welcomes
                .put(&self.info.url.welcome_key(), entry.as_json().into(), now + WELCOME_LIFETIME)
                .await;
        }
    }
}

/// The first time, waiting callers are worth another dial.
fn fail<T>(problem: String, has_happened_before: bool) -> Result<T> {
    if has_happened_before { bail!(problem) } else { bail!(Renegotiate(problem)) }
}
