//! A network that delays, stalls, half-opens and cuts links, and nodes that misbehave.

use crate::harness::{Net, ms};
use fastrand::Rng;
use futures_util::stream::{FuturesUnordered, SplitSink, SplitStream};
use futures_util::{SinkExt, StreamExt};
use meshdog::anyhow::bail;
use meshdog::http::HeaderMap;
use meshdog::tower::layer::layer_fn;
use meshdog::*;
use meshdog_transport_embedded::pair;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use tokio::time::sleep;

#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    V1,
    V2,
    V3,
    V3_1,
}

#[derive(Clone)]
pub struct Weather {
    net: Net,
    state: Arc<Mutex<State>>,
}

struct State {
    random: Rng,
    /// The chance of each kind of fault, in thousandths. A seed has only some kinds, so that none masks the rest.
    chances: BTreeMap<&'static str, u32>,
    is_clear: bool,
    dials: BTreeMap<String, usize>,
    frames: usize,
    /// The hosts that never see the offer of a subprotocol.
    before_v3: Vec<String>,
}

/// What becomes of one frame.
enum Fate {
    /// These frames go on, each after its own delay in milliseconds, so that later ones may overtake them.
    Replace(Vec<(u64, Frame)>),
    /// It goes on after this delay, and all behind it wait.
    Hold(u64, Frame),
    /// Nothing more goes this way, and neither end is told.
    HalfOpen,
    CutAfter(Frame),
    Cut,
}

impl Weather {
    pub fn new(net: Net, random: Rng) -> Self {
        let state = State {
            random,
            chances: BTreeMap::new(),
            is_clear: false,
            dials: BTreeMap::new(),
            frames: 0,
            before_v3: Vec::new(),
        };
        Self { net, state: Arc::new(state.into()) }
    }

    pub fn clear(&self) {
        lock(&self.state).is_clear = true;
    }

    pub fn dials(&self, host: &str) -> usize {
        lock(&self.state).dials.get(host).copied().unwrap_or(0)
    }

    pub fn frames(&self) -> usize {
        lock(&self.state).frames
    }

    fn strikes(&self, fault: &'static str) -> bool {
        let State { random, chances, is_clear, .. } = &mut *lock(&self.state);
        let chance = *chances.entry(fault).or_insert_with(|| *random.choice(&[0, 0, 0, 0, 10, 30, 200, 900]).unwrap());
        !*is_clear && random.u32(..1000) < chance
    }

    fn up_to(&self, milliseconds: u64) -> u64 {
        lock(&self.state).random.u64(..milliseconds)
    }

    /// Puts this weather in place of the plain `net` transport.
    pub fn register_transport(&self, registry: &mut Registry) {
        let weather = self.clone();
        registry.transport("net", "", &["net"], move |_: NoOptions, _| Ok(weather.clone()));
    }

    fn in_transit(&self, frame: Frame) -> Fate {
        lock(&self.state).frames += 1;
        match () {
            () if self.up_to(4) == 0 && self.strikes("cut") => Fate::Cut,
            () if self.up_to(4) == 0 && self.strikes("half-open") => Fate::HalfOpen,
            () if self.strikes("stall") => Fate::Hold(self.up_to(12_000), frame),
            () if self.strikes("delay") => Fate::Hold(self.up_to(400), frame),
            () => Fate::Hold(0, frame),
        }
    }

    /// Adds the link layer `mischief`, which makes the real node act as an older or a faulty one.
    pub fn register_node(&self, registry: &mut Registry, host: &str, version: Version, sends_binary_control: bool) {
        lock(&self.state).before_v3.extend(matches!(version, Version::V1 | Version::V2).then(|| host.into()));
        let node = Mischief { weather: self.clone(), version, sends_binary_control, format: String::new() };
        let layer = move |inner: Upgrader| {
            let node = node.clone();
            inner.wrap(move |upgrade, inner| node.clone().upgrade(upgrade, inner))
        };
        registry.link_layer("mischief", "", move |_: NoOptions, _| Ok(layer_fn(layer.clone())));
    }
}

#[async_trait]
impl Transport for Weather {
    async fn dial(&self, endpoint: &Endpoint, mut headers: HeaderMap) -> Result<Connection> {
        let host = endpoint.url().host_str().unwrap().to_owned();
        if lock(&self.state).before_v3.contains(&host) {
            headers.remove("sec-websocket-protocol");
        }
        *lock(&self.state).dials.entry(host).or_default() += 1;
        if self.strikes("slow dial") {
            sleep(ms(self.up_to(7000))).await;
        }
        if self.strikes("refused dial") {
            bail!("connection refused");
        }
        let connection = self.net.dial(endpoint, headers).await?;
        let there = self.clone();
        let back = self.clone();
        Ok(intercept(connection, move |frame| there.in_transit(frame), move |frame| back.in_transit(frame)))
    }
}

#[derive(Clone)]
struct Mischief {
    weather: Weather,
    version: Version,
    sends_binary_control: bool,
    format: String,
}

impl Mischief {
    async fn upgrade(mut self, upgrade: Upgrade, inner: Upgrader) -> Result<Connection> {
        let version = self.version;
        let connection = inner.handle(upgrade).await?;
        let hear = move |frame: Frame| match Message::parse(&frame.payload) {
            Ok(mut hello) if version == Version::V3 && hello.action() == "client_hello" => {
                hello.retain(|field| !matches!(field, "accept_formats" | "features"));
                Fate::Hold(0, text(hello))
            }
            _ => Fate::Hold(0, frame),
        };
        Ok(intercept(connection, move |frame| self.say(frame), hear))
    }

    fn say(&mut self, frame: Frame) -> Fate {
        let weather = self.weather.clone();
        let message = Message::parse(&frame.payload).unwrap_or_default();
        match (&*message.action(), &*self.format) {
            ("welcome" | "welcome_cached", _) => self.welcome(message),
            ("pong", "msgpack") if self.sends_binary_control => Fate::Hold(0, binary(b"\x91\xa4pong")),
            ("pong", "cbor") if self.sends_binary_control => Fate::Hold(0, binary(b"\x81\x64pong")),
            _ if weather.strikes("duplicate") => Fate::Replace(vec![(0, frame.clone()), (weather.up_to(9000), frame)]),
            _ if weather.strikes("late") => Fate::Replace(vec![(weather.up_to(30_000), frame)]),
            _ if weather.strikes("garbage") => Fate::Replace(vec![(0, binary(b"\xc1")), (1, frame)]),
            _ if weather.up_to(4) == 0 && weather.strikes("rate limit") => {
                let limit = Message::new("rate_limited").with("meshAction", "resolve");
                Fate::Replace(vec![(0, text(limit.with("retryAfterSeconds", weather.up_to(90)))), (1, frame)])
            }
            _ => Fate::Hold(0, frame),
        }
    }

    fn welcome(&mut self, welcome: Message) -> Fate {
        self.format = welcome.str("negotiated_format").unwrap_or_default().into();
        match self.version {
            _ if self.weather.strikes("flap") => Fate::CutAfter(text(welcome)),
            Version::V1 => Fate::Replace(Vec::new()),
            _ if self.weather.strikes("no welcome") => Fate::Replace(Vec::new()),
            _ if self.weather.strikes("wrong format") => Fate::Hold(0, text(welcome.with("negotiated_format", "xml"))),
            _ => Fate::Hold(0, text(welcome)),
        }
    }
}

fn text(message: Message) -> Frame {
    Frame::new(FrameKind::Text, message.into_json())
}

fn binary(payload: &'static [u8]) -> Frame {
    Frame::new(FrameKind::Binary, payload)
}

/// `connection`, with a task between its two ends that decides each frame's fate.
fn intercept(
    connection: Connection,
    outgoing: impl FnMut(Frame) -> Fate + Send + 'static,
    incoming: impl FnMut(Frame) -> Fate + Send + 'static,
) -> Connection {
    let (link, near) = pair();
    let ((to_near, from_near), (to_far, from_far)) = (near.split(), connection.link.split());
    tokio::spawn(async move {
        tokio::select! {
            biased;
            _ = carry(from_near, to_far, outgoing) => {}
            _ = carry(from_far, to_near, incoming) => {}
        }
    });
    Connection { link, ..connection }
}

async fn carry(
    mut from: SplitStream<Link>,
    mut to: SplitSink<Link, Frame>,
    mut fate: impl FnMut(Frame) -> Fate,
) -> Option<()> {
    let mut delayed = FuturesUnordered::new();
    loop {
        let frame = tokio::select! {
            biased;
            Some(frame) = delayed.next() => {
                to.send(frame).await.ok()?;
                continue;
            }
            frame = from.next() => frame?.ok()?,
        };
        match fate(frame) {
            Fate::Replace(frames) => delayed.extend(frames.into_iter().map(|(delay, frame)| async move {
                sleep(ms(delay)).await;
                frame
            })),
            Fate::Hold(delay, frame) => {
                sleep(ms(delay)).await;
                to.send(frame).await.ok()?;
            }
            Fate::HalfOpen => {
                while from.next().await.is_some() {}
                // The other end is not told of the close until it has had time to find out for itself.
                sleep(ms(200_000)).await;
                return None;
            }
            Fate::CutAfter(frame) => return to.send(frame).await.ok(),
            Fate::Cut => return None,
        }
    }
}
