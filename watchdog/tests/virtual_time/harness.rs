//! A network of named hosts, the stacks that run on it, and a peer that a test scripts by hand.

use futures_util::{SinkExt, StreamExt};
use meshdog::compose::{NodeStack, RunningNode, RunningWatchdog, Setup, WatchdogStack};
use meshdog::config::Settings;
use meshdog::http::{HeaderMap, HeaderName};
use meshdog::protocol::reason;
use meshdog::video::{Job, Media, Outcome};
use meshdog::*;
use meshdog_transport_embedded::Embedded;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

pub const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Holds a client id, so that no stack writes a file: the clock stands still while a thread works.
static STATE_DIR: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("virtual_time");
    files::replace(&folder.join("client_id.txt"), |file| file.write_all(&[b'0'; 32])).unwrap();
    folder
});

fn settings(toml: &str) -> Settings {
    let base = "companions = []\ncache = { resolves = 'memory', welcomes = 'memory' }\nnode = { engines = 'test', gateway = 'none' }";
    let settings = Settings::default().with_toml(base).unwrap().with_toml(toml).unwrap();
    settings.with_flag("state_dir", &*STATE_DIR).with_flag("data_dir", &*STATE_DIR)
}

/// They dial `net://a` unless `toml` says otherwise.
fn watchdog_settings(toml: &str) -> Settings {
    let urls = if toml.contains("upstream.urls") { "" } else { "upstream.urls = 'net://a'" };
    settings(&format!("{urls}\n{toml}"))
}

pub fn setup(toml: &str, register: impl FnOnce(&mut Registry)) -> Setup {
    Setup::new(settings(toml), register).unwrap()
}

/// The transport `net://HOST`. A dial to a host that nothing listens on fails at once.
#[derive(Clone, Default)]
pub struct Net {
    hosts: Arc<Mutex<BTreeMap<String, Host>>>,
    pub engine: TestEngine,
}

#[derive(Default)]
struct Host {
    door: Arc<Embedded>,
    dials: Vec<Instant>,
}

#[async_trait]
impl Transport for Net {
    async fn dial(&self, endpoint: &Endpoint, headers: HeaderMap) -> Result<Connection> {
        let door = self.host(endpoint.url().host_str().unwrap(), |host| {
            host.dials.push(Instant::now());
            host.door.clone()
        });
        door.dial(endpoint, headers).await
    }

    async fn listen(&self, endpoint: &Endpoint) -> Result<Box<dyn Listener>> {
        let door = self.host(endpoint.url().host_str().unwrap(), |host| host.door.clone());
        Ok(Box::new(OverLoopback(door.listen(endpoint).await?)))
    }

    fn is_encrypted(&self, _: &Endpoint) -> bool {
        true
    }
}

/// Reports each peer as 127.0.0.1, so that a test can stand in for a reverse proxy.
struct OverLoopback<T: ?Sized>(Box<T>);

#[async_trait]
impl Listener for OverLoopback<dyn Listener> {
    fn endpoint(&self) -> Endpoint {
        self.0.endpoint()
    }

    async fn accept(&mut self) -> Result<Box<dyn Incoming>> {
        Ok(Box::new(OverLoopback(self.0.accept().await?)))
    }
}

#[async_trait]
impl Incoming for OverLoopback<dyn Incoming> {
    fn peer(&self) -> Option<SocketAddr> {
        Some(([127, 0, 0, 1], 1).into())
    }

    async fn offer(&mut self) -> Result<HeaderMap> {
        self.0.offer().await
    }

    async fn accept(self: Box<Self>, headers: HeaderMap) -> Result<Link> {
        self.0.accept(headers).await
    }

    async fn refuse(self: Box<Self>, refused: Refused) -> Result<()> {
        self.0.refuse(refused).await
    }
}

impl Net {
    fn host<T>(&self, name: &str, visit: impl FnOnce(&mut Host) -> T) -> T {
        visit(lock(&self.hosts).entry(name.into()).or_default())
    }

    pub fn dials(&self, host: &str) -> Vec<Instant> {
        self.host(host, |host| host.dials.clone())
    }

    pub fn register(&self, registry: &mut Registry) {
        let net = self.clone();
        let engine = self.engine.clone();
        registry.transport("net", "", &["net"], move |_: NoOptions, _| Ok(net.clone()));
        registry.engine("test", "", move |_: NoOptions, _| Ok(engine.clone()));
    }

    /// A watchdog that dials `net://a` unless `toml` says otherwise.
    pub async fn watchdog(&self, toml: &str) -> Watchdog {
        self.watchdog_with(toml, |_| {}).await
    }

    pub async fn watchdog_with(&self, toml: &str, register: impl FnOnce(&mut Registry)) -> Watchdog {
        let setup = Setup::new(watchdog_settings(toml), |registry| {
            self.register(registry);
            register(registry);
        });
        let setup = setup.unwrap();
        let (running, dispatcher) = WatchdogStack::compose(&setup).unwrap().start().await.unwrap();
        Watchdog { running, dispatcher, registry: setup.registry }
    }

    /// A real node on `net://HOST`.
    pub async fn node(&self, host: &str, toml: &str) -> RunningNode {
        self.node_with(host, toml, |_| {}).await
    }

    pub async fn node_with(&self, host: &str, toml: &str, register: impl FnOnce(&mut Registry)) -> RunningNode {
        NodeStack::compose(&self.node_setup(host, toml, register)).unwrap().start().await.unwrap()
    }

    pub fn node_setup(&self, host: &str, toml: &str, register: impl FnOnce(&mut Registry)) -> Setup {
        let open = if toml.contains("node.tokens") { "" } else { "node.open_to_anyone = true" };
        setup(&format!("node.listen = 'net://{host}'\n{open}\n{toml}"), |registry| {
            self.register(registry);
            register(registry);
        })
    }

    /// A node on `net://HOST` that the test plays.
    pub async fn script(&self, host: &str) -> Script {
        Script(self.listen(&format!("net://{host}").parse().unwrap()).await.unwrap())
    }

    /// A scripted node, and a watchdog that it has welcomed with `welcome`'s fields.
    pub async fn connected(&self, toml: &str, welcome: Value) -> (Script, Watchdog, Peer) {
        let mut node = self.script("a").await;
        let dog = self.watchdog(toml).await;
        let peer = node.greet(welcome).await;
        (node, dog, peer)
    }

    /// A watchdog's end that the test plays, on `net://a`.
    pub async fn client(&self, headers: &[(&'static str, &str)]) -> Result<Peer> {
        let headers = headers.iter().map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap()));
        let connection = self.dial(&"net://a".parse()?, headers.collect()).await?;
        Ok(Peer { link: connection.link, headers: connection.headers, greeting: Value::Null })
    }
}

pub struct Watchdog {
    pub running: RunningWatchdog,
    pub dispatcher: Dispatcher,
    registry: Registry,
}

impl Watchdog {
    pub fn reload(&self, toml: &str) -> Result<Vec<String>> {
        self.running.reload(&Setup::with_registry(self.registry.with_settings(watchdog_settings(toml)))?)
    }

    /// Asks in the background, for `request(fields)`.
    pub fn ask(&self, fields: Value) -> Call {
        let dispatcher = self.dispatcher.clone();
        let line = Message::parse(request(fields).to_string());
        Call(tokio::spawn(
            async move { serde_json::from_str(dispatcher.answer(line).await.unwrap().as_json()).unwrap() },
        ))
    }

    /// Asks, has `node` answer with `resolved` and `answer`'s fields, and returns what the node and the caller got.
    pub async fn round_trip(&self, node: &mut Peer, fields: Value, answer: Value) -> (Value, Value) {
        let call = self.ask(fields);
        let sent = node.recv().await;
        node.send(merged(resolved(&sent), answer)).await;
        (sent, call.answer().await)
    }

    pub async fn resolves_through(&self, node: &mut Peer) {
        let (sent, answer) = self.round_trip(node, json!({}), json!({})).await;
        assert_eq!(answer, merged(resolved(&sent), json!({"id": "caller"})));
    }

    pub fn status(&self) -> monitor::Status {
        self.dispatcher.context().monitor.status()
    }
}

pub struct Call(JoinHandle<Value>);

impl Call {
    pub async fn answer(self) -> Value {
        self.0.await.unwrap()
    }

    pub async fn reason(self) -> Value {
        self.answer().await["reason"].take()
    }

    pub fn hang_up(self) {
        self.0.abort();
    }
}

/// A `resolve` for a URL of its own, with `fields` over the usual ones.
pub fn request(fields: Value) -> Value {
    let url = format!("https://video.example/{}", fastrand::u64(..));
    merged(json!({"action": "resolve", "id": "caller", "url": url, "player": "avpro"}), fields)
}

pub fn resolved(request: &Value) -> Value {
    json!({"action": "resolved", "id": request["id"], "url": playback(request["url"].as_str().unwrap())})
}

pub fn playback(source: &str) -> String {
    source.replace("video.example", "cdn.example")
}

pub fn merged(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}

pub struct Script(Box<dyn Listener>);

impl Script {
    /// Completes the next upgrade, echoing `subprotocol` if there is one.
    pub async fn accept(&mut self, subprotocol: Option<&str>) -> Peer {
        let mut incoming = timeout(ms(120_000), self.0.accept()).await.expect("the watchdog dials").unwrap();
        let headers = incoming.offer().await.unwrap();
        let echo = subprotocol.map(|name| (http::header::SEC_WEBSOCKET_PROTOCOL, name.parse().unwrap()));
        Peer { link: incoming.accept(echo.into_iter().collect()).await.unwrap(), headers, greeting: Value::Null }
    }

    pub async fn greet(&mut self, fields: Value) -> Peer {
        let mut peer = self.accept(Some("whyknot-v3")).await;
        peer.greeting = peer.recv().await;
        peer.send(merged(json!({"action": "welcome", "protocol_version": 3}), fields)).await;
        peer
    }
}

/// One end of a link, played by the test.
pub struct Peer {
    pub link: Link,
    /// The other end's headers.
    pub headers: HeaderMap,
    /// The other end's hello or welcome.
    pub greeting: Value,
}

impl Peer {
    pub async fn send(&mut self, message: Value) {
        self.send_frame(FrameKind::Text, message.to_string()).await;
    }

    pub async fn send_frame(&mut self, kind: FrameKind, payload: impl Into<Vec<u8>>) {
        self.link.send(Frame::new(kind, payload.into())).await.unwrap();
    }

    pub async fn send_msgpack(&mut self, slots: Value) {
        self.send_frame(FrameKind::Binary, rmp_serde::to_vec(&slots).unwrap()).await;
    }

    /// The next message, or `None` when the link closes. A Binary frame is read as a msgpack array.
    pub async fn next(&mut self) -> Option<Value> {
        let frame = timeout(ms(600_000), self.link.next()).await.expect("something happens")?.unwrap();
        Some(match frame.kind {
            FrameKind::Text => serde_json::from_slice(&frame.payload).unwrap(),
            FrameKind::Binary => rmp_serde::from_slice(&frame.payload).unwrap(),
        })
    }

    /// The next message that is not a ping. Pings are answered.
    pub async fn recv(&mut self) -> Value {
        loop {
            let message = self.next().await.expect("the link stays open");
            if message["action"] != "ping" {
                return message;
            }
            self.send(json!({"action": "pong"})).await;
        }
    }

    /// Answers pings for `span`, and checks that nothing else comes.
    pub async fn idle(&mut self, span: Duration) {
        assert_eq!(timeout(span, self.recv()).await.ok(), None);
    }
}

/// Answers with [`playback`] after the URL's `?wait=` milliseconds, or refuses with its `?refuse`.
#[derive(Clone, Default)]
pub struct TestEngine {
    /// The URL of each job, in the order in which they began.
    pub jobs: Arc<Mutex<Vec<String>>>,
    /// Each running job holds a weak reference.
    token: Arc<()>,
}

impl TestEngine {
    pub fn running(&self) -> usize {
        Arc::weak_count(&self.token)
    }
}

#[async_trait]
impl Engine for TestEngine {
    fn concurrency(&self) -> usize {
        8
    }

    async fn resolve(&self, job: &Job) -> Outcome {
        let _running = Arc::downgrade(&self.token);
        let query = BTreeMap::from_iter(job.url.query_pairs());
        lock(&self.jobs).push(job.url.to_string());
        if query.contains_key("log") {
            job.log("warning", "careful");
        }
        sleep(ms(query.get("wait").map_or(0, |wait| wait.parse().unwrap()))).await;
        if query.contains_key("refuse") {
            return Outcome::Refused { reason: reason::DISCOVERY_IN_PROGRESS, message: "Not yet.".into() };
        }
        let extra = Message::default().with("title", "A title");
        Media { url: playback(job.url.as_str()), container: Some("mp4".into()), extra, ..Media::default() }.into()
    }
}
