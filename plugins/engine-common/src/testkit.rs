//! A web site on loopback, and ways to read an [`Outcome`].

use crate::AddressRule;
use jiff::{SignedDuration, Timestamp};
use meshdog_core::lock;
use meshdog_core::video::{Job, Media, Outcome, Player, Policy, Tracks};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};

/// The start of an MP4 file.
pub const MP4: &[u8] = b"\0\0\0\x18ftypmp42\0\0\0\0mp42isom";

/// The loopback address that [`strict_rule`] takes for a public one.
pub const PUBLIC: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 2);

/// The default policy, under which only sites at [`PUBLIC`] can be reached.
pub fn strict_rule() -> AddressRule {
    AddressRule { policy: Policy::default(), exempt: Some(PUBLIC.into()) }
}

/// What a [`Site`] does with a request.
pub enum Reply {
    /// Sends a status, header lines and a body.
    Page(u16, String, Vec<u8>),
    /// Sends this content type and these bytes, over and over.
    Endless(&'static str, &'static [u8]),
    /// Says nothing until the client hangs up.
    Silence,
}

impl Reply {
    /// A 200.
    pub fn ok(content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self::Page(200, format!("Content-Type: {content_type}\r\n"), body.into())
    }

    /// A 302.
    pub fn redirect(location: &str) -> Self {
        Self::Page(302, format!("Location: {location}\r\n"), Vec::new())
    }

    /// A status alone.
    pub fn status(status: u16) -> Self {
        Self::Page(status, String::new(), Vec::new())
    }
}

/// How many connections a [`Site`] has had.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    /// Accepted.
    pub connections: usize,
    /// Given [`Reply::Silence`], and still open.
    pub stalled: usize,
}

type Pages = dyn Fn(&str, &str) -> Reply + Send + Sync;

/// An HTTP server that lives as long as this value.
pub struct Site {
    /// Where it listens.
    pub address: SocketAddr,
    state: Arc<State>,
    task: JoinHandle<()>,
}

struct State {
    pages: Box<Pages>,
    requests: Mutex<Vec<String>>,
    traffic: watch::Sender<Traffic>,
}

impl Site {
    /// Serves `pages` on 127.0.0.1. It is given the target without its query, and the head in lower case.
    pub async fn new(pages: impl Fn(&str, &str) -> Reply + Send + Sync + 'static) -> Self {
        Self::at(Ipv4Addr::LOCALHOST, pages).await
    }

    /// Serves `pages` on another loopback address.
    pub async fn at(address: Ipv4Addr, pages: impl Fn(&str, &str) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind((address, 0)).await.unwrap();
        let address = listener.local_addr().unwrap();
        let state = Arc::new(State { pages: Box::new(pages), requests: Mutex::default(), traffic: Default::default() });
        let shared = state.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                shared.traffic.send_modify(|traffic| traffic.connections += 1);
                connections.spawn(serve(stream, shared.clone()));
            }
        });
        Self { address, state, task }
    }

    /// The URL of `path`.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// An AVPro job for `path`.
    pub fn job(&self, path: &str) -> Job {
        Job::new(self.url(path).parse().unwrap(), Player::Avpro)
    }

    /// A Unity job for `path`.
    pub fn unity_job(&self, path: &str) -> Job {
        Job::new(self.job(path).url, Player::Unity)
    }

    /// The head of each request so far, in lower case.
    pub fn requests(&self) -> Vec<String> {
        lock(&self.state.requests).clone()
    }

    /// Its counts so far.
    pub fn traffic(&self) -> Traffic {
        *self.state.traffic.borrow()
    }

    /// Waits until exactly `count` clients are stalled.
    pub async fn stalled(&self, count: usize) {
        self.state.traffic.subscribe().wait_for(|now| now.stalled == count).await.unwrap();
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn serve(stream: TcpStream, state: Arc<State>) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut head = String::new();
    while stream.read_line(&mut head).await? > 2 {}
    let path = head.split([' ', '?']).nth(1).unwrap_or_default();
    lock(&state.requests).push(head.to_lowercase());
    match (state.pages)(path, &head.to_lowercase()) {
        Reply::Page(status, headers, body) => {
            let framing = format!("Connection: close\r\nContent-Length: {}", body.len());
            let head = format!("HTTP/1.1 {status} Status\r\n{headers}{framing}\r\n\r\n");
            stream.write_all(&[head.as_bytes(), &body].concat()).await
        }
        Reply::Endless(content_type, bytes) => {
            let head = format!("HTTP/1.0 200 OK\r\nContent-Type: {content_type}\r\n\r\n");
            stream.write_all(head.as_bytes()).await?;
            let block = bytes.repeat(4096);
            loop {
                stream.write_all(&block).await?;
            }
        }
        Reply::Silence => {
            state.traffic.send_modify(|traffic| traffic.stalled += 1);
            let _ = stream.read_u8().await;
            state.traffic.send_modify(|traffic| traffic.stalled -= 1);
            Ok(())
        }
    }
}

/// Whether a cache would keep `media` for any time at all.
pub fn is_cached(media: &Media) -> bool {
    media.expires_at.is_none_or(|expiry| expiry > Timestamp::now() + SignedDuration::from_secs(30))
}

/// Assertions on an [`Outcome`].
pub trait Expect {
    /// The stream; panics on anything else.
    fn media(self) -> Media;
    /// What needs a gateway; panics on anything else.
    fn tracks(self) -> Tracks;
    /// The outcome where there is no gateway.
    fn without_gateway(self) -> Outcome;
    /// The message of a refusal for `reason`; panics on anything else.
    fn refusal(self, reason: &str) -> String;
    /// The explanation of a pass, or nothing; panics on anything else.
    fn pass(self) -> String;
}

impl Expect for Outcome {
    #[track_caller]
    fn media(self) -> Media {
        let Self::Resolved(media) = self else { panic!("not resolved: {self:?}") };
        *media
    }

    #[track_caller]
    fn tracks(self) -> Tracks {
        let Self::Tracks(tracks) = self else { panic!("no tracks: {self:?}") };
        *tracks
    }

    fn without_gateway(self) -> Outcome {
        match self {
            Self::Tracks(tracks) => tracks.otherwise.without_gateway(),
            other => other,
        }
    }

    #[track_caller]
    fn refusal(self, expected: &str) -> String {
        match self {
            Self::Refused { reason, message } if reason == expected => message,
            other => panic!("not refused with {expected}: {other:?}"),
        }
    }

    #[track_caller]
    fn pass(self) -> String {
        let Self::Pass(why) = self else { panic!("not passed on: {self:?}") };
        why.unwrap_or_default()
    }
}
