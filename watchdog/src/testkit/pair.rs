//! A watchdog and a node, joined in memory.

use crate::compose::{NodeStack, RunningNode, RunningWatchdog, Setup, WatchdogStack};
use meshdog_core::config::Settings;
use meshdog_core::http::HeaderMap;
use meshdog_core::monitor::Sighting;
use meshdog_core::protocol::{action, reason};
use meshdog_core::route::LinkInfo;
use meshdog_core::video::{Job, Media, Outcome};
use meshdog_core::{Connection, Endpoint, Engine, Message, NoOptions, Registry, Result, Transport, async_trait};
use meshdog_transport_embedded::Embedded;
use std::sync::Arc;
use std::time::Duration;
use tempfile::TempDir;
use tokio::sync::{broadcast, watch};

const URL: &str = "pair:";
/// Nothing but the engine [`Echo`] and the link: a test's config adds what it tests.
const BARE: &str = "
    companions = []
    upstream.urls = 'pair:'
    layers = { request = ['deadline', 'reconnect'], link = [], node = [] }
    cache = { resolves = 'memory', welcomes = 'memory' }
    protocol.extensions = []
    node = { engines = 'echo', gateway = 'none' }
";
const PATIENCE: Duration = Duration::from_secs(120);

/// A real watchdog and a real node, which open no port and keep their files in a temporary folder.
///
/// Both start with no extension, no companion, and no layer but `deadline` and `reconnect`. The node's engine is
/// `echo`, which answers with the URL that it is given. It refuses one that ends in `/refuse`, and never answers
/// one that ends in `/hang`.
pub struct Pair {
    /// The watchdog.
    pub watchdog: RunningWatchdog,
    /// The node.
    pub node: RunningNode,
    frames: broadcast::Receiver<Arc<Sighting>>,
    hanging: watch::Sender<usize>,
    _folder: TempDir,
}

impl Pair {
    /// Starts both, each from its own TOML, with the built-in plugins and those that `register` adds.
    pub async fn start(watchdog: &str, node: &str, register: impl Fn(&mut Registry)) -> Result<Self> {
        Self::layered(&[watchdog], &[node], register).await
    }

    /// Each end has several pieces of TOML, of which later ones win.
    pub(super) async fn layered(watchdog: &[&str], node: &[&str], register: impl Fn(&mut Registry)) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let transport = Joined::default();
        let hanging = watch::Sender::new(0);
        let setup = |name: &str, configs: &[&str]| {
            let own = folder.path().join(name);
            let settings = Settings::default().with_flag("state_dir", &own).with_flag("data_dir", &own);
            let settings = [BARE].iter().chain(configs).try_fold(settings, |all, config| all.with_toml(config))?;
            Setup::new(settings, |registry| {
                let transport = transport.clone();
                let echo = Echo(hanging.clone());
                registry
                    .transport("pair", "Joins a test's ends", &["pair"], move |_: NoOptions, _| Ok(transport.clone()));
                registry.engine("echo", "Answers with the URL itself", move |_: NoOptions, _| Ok(echo.clone()));
                register(registry);
            })
        };
        let node = NodeStack::compose(&setup("node", node)?)?.start_unbound().await?;
        node.serve(transport.0.listen(&URL.parse()?).await?)?;
        let (watchdog, _) = WatchdogStack::compose(&setup("watchdog", watchdog)?)?.start_undialled().await?;
        let frames = watchdog.dispatcher().context().monitor.tap();
        Ok(Self { watchdog, node, frames, hanging, _folder: folder })
    }

    /// What a caller on the watchdog's pipe gets for `request`; `None` for a notice. The first call dials the node.
    pub async fn ask(&self, request: Message) -> Option<Message> {
        soon("a caller gets an answer", self.watchdog.dispatcher().answer(Ok(request))).await
    }

    /// The answer to a `resolve` for `url`, which is also its `id`.
    pub async fn resolve(&self, url: &str) -> Message {
        let request = Message::new(action::RESOLVE).with("id", url).with("url", url).with("protocol_version", 3);
        self.ask(request.with("wrapper_deadline_ms", 90_000)).await.expect("a resolve is answered")
    }

    /// What was agreed on the link, while it is up.
    pub fn link(&self) -> Option<LinkInfo> {
        self.watchdog.dispatcher().context().monitor.status().link
    }

    /// The next frame that the watchdog has sent or received, from the hello on.
    pub async fn next_frame(&mut self) -> Arc<Sighting> {
        soon("there is another frame", self.frames.recv()).await.expect("no more than 4,096 frames are left unread")
    }

    /// Waits until the engine `echo` has `count` jobs that hang.
    pub async fn until_hanging(&self, count: usize) {
        soon("jobs begin and end with their callers", self.hanging.subscribe().wait_for(|&now| now == count))
            .await
            .ok();
    }

    /// Stops both.
    pub async fn stop(self) {
        soon("the watchdog stops", self.watchdog.stop()).await;
        soon("the node stops", self.node.stop()).await;
    }
}

async fn soon<T>(rule: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect(rule)
}

#[derive(Clone, Default)]
struct Joined(Arc<Embedded>);

#[async_trait]
impl Transport for Joined {
    async fn dial(&self, endpoint: &Endpoint, headers: HeaderMap) -> Result<Connection> {
        self.0.dial(endpoint, headers).await
    }
}

/// It counts its jobs that hang.
#[derive(Clone)]
struct Echo(watch::Sender<usize>);

struct Hanging<'a>(&'a Echo);

impl Drop for Hanging<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|count| *count -= 1);
    }
}

#[async_trait]
impl Engine for Echo {
    async fn resolve(&self, job: &Job) -> Outcome {
        job.log("info", "looking");
        match job.url.path().rsplit('/').next() {
            Some("refuse") => Outcome::Refused { reason: reason::ALL_CONFIGS_FAILED, message: "As asked.".into() },
            Some("hang") => {
                self.0.send_modify(|count| *count += 1);
                let _counted = Hanging(self);
                std::future::pending().await
            }
            _ => Media { url: job.url.to_string(), height: job.max_height, ..Media::default() }.into(),
        }
    }
}
