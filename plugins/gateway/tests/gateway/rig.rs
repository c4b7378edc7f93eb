//! A gateway whose node finds the tracks that a test describes.

use crate::site::Site;
use meshdog_core::config::Settings;
use meshdog_core::http::HeaderMap;
use meshdog_core::video::{Gateway, GatewayHost, Job, Media, Outcome, Player, Policy, Track, TrackKind, Tracks};
use meshdog_core::{Context, Result, Role, async_trait, lock};
use meshdog_gateway::{MediaGateway, Options};
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tempfile::TempDir;

pub const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
pub const SOURCE: &str = "https://video.example/watch";

type Find = dyn Fn(&Site) -> Tracks + Send;

pub struct Node {
    site: Site,
    find: Mutex<Box<Find>>,
    pub policy: Mutex<Policy>,
    /// The jobs that the gateway has given it.
    pub jobs: Mutex<Vec<Job>>,
}

#[async_trait]
impl GatewayHost for Node {
    async fn extract(&self, job: Job) -> Outcome {
        lock(&self.jobs).push(job);
        Outcome::Tracks(Box::new(lock(&self.find)(&self.site)))
    }

    fn policy(&self) -> Policy {
        lock(&self.policy).clone()
    }

    fn client_address(&self, peer: SocketAddr, headers: &HeaderMap) -> IpAddr {
        headers.get("X-Forwarded-For").map_or(peer.ip(), |value| value.to_str().unwrap().parse().unwrap())
    }
}

pub struct Rig {
    pub site: Site,
    pub node: Arc<Node>,
    pub gateway: MediaGateway,
    pub context: Context,
    options: Options,
    home: Arc<TempDir>,
}

impl Rig {
    /// A watchdog's gateway, beside a site with the fixtures. Only that site's address counts as public.
    pub async fn new() -> Self {
        Self::with(Role::Watchdog, "").await
    }

    pub async fn with(role: Role, config: &str) -> Self {
        let site = Site::new().await;
        site.put_folder(FIXTURES);
        let node = Node {
            site: site.clone(),
            find: Mutex::new(Box::new(indexed)),
            policy: Mutex::new(section("allowed_private_hosts = '127.0.0.1'").unwrap()),
            jobs: Mutex::default(),
        };
        Self::start(role, section(config).unwrap(), Arc::new(node), Arc::new(TempDir::new().unwrap())).await
    }

    /// Another node of the fleet, with folders of its own.
    pub async fn sibling(&self, config: &str) -> Self {
        Self::start(Role::Node, section(config).unwrap(), self.node.clone(), Arc::new(TempDir::new().unwrap())).await
    }

    /// A second process with the same folders.
    pub async fn twin(&self) -> Self {
        Self::start(self.context.role, self.options.clone(), self.node.clone(), self.home.clone()).await
    }

    pub async fn restart(&mut self) {
        self.gateway.stop().await;
        *self = self.twin().await;
    }

    async fn start(role: Role, options: Options, node: Arc<Node>, home: Arc<TempDir>) -> Self {
        let context = Context::new(role, home.path().into(), home.path().into());
        let gateway = MediaGateway::new(options.clone(), &context).unwrap();
        gateway.start(node.clone()).await.unwrap();
        Self { site: node.site.clone(), node, gateway, context, options, home }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// Says what the source leads to from now on.
    pub fn offer(&self, find: impl Fn(&Site) -> Tracks + Send + 'static) {
        *lock(&self.node.find) = Box::new(find);
    }

    pub async fn try_publish(&self, job: &Job) -> Result<Media> {
        let tracks = lock(&self.node.find)(&self.site);
        self.gateway.publish(job, &tracks).await
    }

    pub async fn publish(&self, player: Player) -> String {
        self.try_publish(&job(player)).await.unwrap().url
    }

    /// Why the offer cannot be published.
    pub async fn refusal(&self, player: Player) -> String {
        self.try_publish(&job(player)).await.unwrap_err().to_string()
    }

    pub fn renewals(&self) -> usize {
        lock(&self.node.jobs).len()
    }

    pub fn count(&self, name: &'static str) -> u64 {
        self.context.monitor.counter(name, "").get()
    }
}

pub fn section<T: serde::de::DeserializeOwned>(config: &str) -> Result<T> {
    Settings::default().with_toml(&format!("[test]\n{config}"))?.section("test")
}

pub fn job(player: Player) -> Job {
    Job::new(SOURCE.parse().unwrap(), player)
}

/// The site's file or playlist of that name.
pub fn track(site: &Site, name: &str) -> Track {
    let kind = if name.ends_with(".m3u8") { TrackKind::Hls } else { TrackKind::File };
    Track { format_id: name.into(), url: site.url(name), kind, ..Track::default() }
}

pub fn whole(main: Track) -> Tracks {
    Tracks {
        main,
        sound: None,
        video_id: "Test:1".into(),
        is_live: false,
        route: Default::default(),
        cookies: Vec::new(),
        media: Media::default(),
        otherwise: Outcome::Pass(None),
    }
}

pub fn apart(site: &Site, picture: &str, sound: &str) -> Tracks {
    Tracks { sound: Some(track(site, sound)), ..whole(track(site, picture)) }
}

pub fn indexed(site: &Site) -> Tracks {
    apart(site, "picture.mp4", "sound.m4a")
}

/// Something that starts like an MP4 file, and is otherwise noise.
pub fn film(seed: u64, size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes[..12].copy_from_slice(b"\0\0\0\x18ftypmp42");
    bytes
}

/// Offers `bytes` as one file to be relayed.
pub fn offer_file(rig: &Rig, bytes: &[u8]) {
    rig.site.put("film", bytes);
    rig.offer(|site| whole(track(site, "film")));
}

/// For what announces itself in no other way.
pub async fn until<T>(mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    for _ in 0..6000 {
        match probe().await {
            Some(found) => return found,
            None => tokio::time::sleep(Duration::from_millis(10)).await,
        }
    }
    panic!("it never happened");
}

/// A port that was free a moment ago. It is below the range from which the system hands out ports.
pub fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| fastrand::u16(10_000..32_000));
    ports.find(|&port| std::net::TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}
