//! A video site on loopback, whose files have signed URLs and ranges, and which fails on request.

#![allow(dead_code, reason = "each test program uses a part")]

use meshdog_core::futures_util::{StreamExt, stream};
use meshdog_core::http::{self, HeaderMap};
use meshdog_core::lock;
use meshdog_http::{Body, Limits, Request, Response, Server, Service};
use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::{Arc, Mutex};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

/// What a site does in place of serving a file properly.
pub enum Mishap {
    Status(u16),
    Redirect(String),
    /// A page, with a 200.
    Page,
    /// The connection breaks halfway through the body.
    Cut,
    IgnoreRange,
    /// The file over and over, with no length.
    Endless,
    /// The response waits for this to be cancelled.
    Hold(CancellationToken),
}

/// A request that a site has had.
#[derive(Clone)]
pub struct Seen {
    /// How many came before it.
    pub count: usize,
    pub name: String,
    pub query: String,
    pub peer: SocketAddr,
    pub headers: HeaderMap,
}

impl Seen {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

type Script = dyn Fn(&Seen) -> Option<Mishap> + Send;

#[derive(Default)]
struct State {
    files: HashMap<String, Arc<[u8]>>,
    signature: u64,
    script: Option<Box<Script>>,
    seen: Vec<Seen>,
    sent: usize,
}

#[derive(Clone)]
pub struct Site {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
    _server: Arc<AbortOnDropHandle<()>>,
}

impl Site {
    pub async fn new() -> Self {
        Self::at(Ipv4Addr::LOCALHOST.into()).await
    }

    pub async fn at(address: IpAddr) -> Self {
        let server = Server::bind((address, 0).into(), None, Limits::default()).await.unwrap();
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let service = Service::new(move |request| answer(shared.clone(), request));
        let address = server.address();
        let server = tokio::spawn(server.serve(service, CancellationToken::new()));
        Self { address, state, _server: Arc::new(AbortOnDropHandle::new(server)) }
    }

    pub fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        lock(&self.state).files.insert(name.into(), bytes.as_ref().into());
    }

    /// Serves each file of `folder`.
    pub fn put_folder(&self, folder: impl AsRef<Path>) {
        for file in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
            self.put(file.file_name().to_str().unwrap(), std::fs::read(file.path()).unwrap());
        }
    }

    pub fn file(&self, name: &str) -> Vec<u8> {
        lock(&self.state).files[name].to_vec()
    }

    /// A URL that works until [`end_urls`](Self::end_urls).
    pub fn url(&self, name: &str) -> String {
        format!("http://{}/{}/{name}", self.address, lock(&self.state).signature)
    }

    /// A URL that always works.
    pub fn lasting_url(&self, name: &str) -> String {
        format!("http://{}/open/{name}", self.address)
    }

    pub fn end_urls(&self) {
        lock(&self.state).signature += 1;
    }

    pub fn script(&self, script: impl Fn(&Seen) -> Option<Mishap> + Send + 'static) {
        lock(&self.state).script = Some(Box::new(script));
    }

    pub fn seen(&self) -> Vec<Seen> {
        lock(&self.state).seen.clone()
    }

    /// How many bytes of its files have been asked for.
    pub fn sent(&self) -> usize {
        lock(&self.state).sent
    }
}

async fn answer(state: Arc<Mutex<State>>, request: Request) -> Response {
    let (signature, name) = request.uri().path()[1..].split_once('/').unwrap_or_default();
    let (file, mishap) = {
        let mut state = lock(&state);
        let seen = Seen {
            count: state.seen.len(),
            name: name.into(),
            query: request.uri().query().unwrap_or_default().into(),
            peer: request.extensions().get::<meshdog_http::Peer>().unwrap().0,
            headers: request.headers().clone(),
        };
        let is_signed = signature == "open" || signature == state.signature.to_string();
        let mishap = if is_signed { state.script.as_ref().and_then(|it| it(&seen)) } else { Some(Mishap::Status(403)) };
        state.seen.push(seen);
        (state.files.get(name).cloned(), mishap)
    };
    // Whatever a file is, the site calls it a page.
    let response = http::Response::builder().header("Content-Type", "text/html").header("Set-Cookie", "seen=1; Path=/");
    let file = match (file, &mishap) {
        (_, Some(Mishap::Status(status))) => return response.status(*status).body(Body::default()).unwrap(),
        (_, Some(Mishap::Redirect(url))) => {
            return response.status(302).header("Location", url).body("".into()).unwrap();
        }
        (_, Some(Mishap::Page)) => return response.body("<html>Sign in</html>".into()).unwrap(),
        (None, _) => return response.status(404).body(Body::default()).unwrap(),
        (Some(file), Some(Mishap::Endless)) => {
            let chunks = stream::repeat_with(move || std::io::Result::Ok(file.to_vec().into()));
            return response.body(Body::stream(chunks)).unwrap();
        }
        (Some(file), _) => file,
    };
    if let Some(Mishap::Hold(release)) = &mishap {
        release.cancelled().await;
    }
    let range = request.headers().get("Range").filter(|_| !matches!(mishap, Some(Mishap::IgnoreRange)));
    let (response, body) = match range.and_then(|range| range.to_str().ok()?.strip_prefix("bytes=")?.split_once('-')) {
        None => (response, &file[..]),
        Some((first, last)) => {
            let first: usize = first.parse().unwrap();
            let last = last.parse().unwrap_or(usize::MAX).min(file.len() - 1);
            if first > last {
                return response.status(416).body(Body::default()).unwrap();
            }
            let range = format!("bytes {first}-{last}/{}", file.len());
            (response.status(206).header("Content-Range", range), &file[first..=last])
        }
    };
    lock(&state).sent += body.len();
    if !matches!(mishap, Some(Mishap::Cut)) {
        return response.body(body.to_vec().into()).unwrap();
    }
    let failure = stream::once(async {
        tokio::task::yield_now().await;
        Err(std::io::Error::other("cut"))
    });
    let chunks = stream::iter([Ok(body[..body.len() / 2].to_vec().into())]).chain(failure);
    response.header("Content-Length", body.len()).body(Body::stream(chunks)).unwrap()
}
