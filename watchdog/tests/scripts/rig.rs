//! Homes with scripts in them.

use crate::support::*;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::net::UnixStream;

/// No site is asked, no port is fixed, and a busy machine does not run a script out of time.
const BASE: &str = "
node.engines = 'direct'
node.listen = 'ws://127.0.0.1:0/mesh'
plugins.script.limits.time = '1m'
";

/// An engine that answers every URL as [`playback`] does.
pub const ENGINE: &str =
    r#"fn engine(request) { let url = request.url; url.replace("video.example", "cdn.example"); resolved(url) }"#;

pub fn example(name: &str) -> String {
    std::fs::read_to_string(format!("{}/../examples/scripts/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// A home whose config names `scripts`, as `0.rhai`, `1.rhai` and so on.
pub fn scripted(scripts: &[&str], config: &str) -> Home {
    let files = Vec::from_iter((0..scripts.len()).map(|index| format!("{index}.rhai")));
    let home = Home::new(format!("{BASE}plugins.script.file = {files:?}\n{config}"));
    files.iter().zip(scripts).for_each(|(file, script)| home.write(file, script));
    home
}

/// A watchdog or node that is running, and its home.
pub struct End {
    pub process: Process,
    pub home: Home,
    /// Where a node listens.
    pub url: String,
}

impl End {
    pub async fn node(scripts: &[&str], config: &str) -> Self {
        let home = scripted(scripts, config);
        let (process, url) = home.node().await;
        Self { process, home, url }
    }

    /// A watchdog with an embedded node, unless `config` says otherwise.
    pub async fn watchdog(scripts: &[&str], config: &str) -> Self {
        let home = scripted(scripts, config);
        Self { process: home.watchdog().await, home, url: String::new() }
    }

    /// A watchdog that dials this node.
    pub async fn client(&self, scripts: &[&str], config: &str) -> Self {
        Self::watchdog(scripts, &format!("upstream.urls = '{}'\n{config}", self.url)).await
    }

    /// Writes `request` to the pipe.
    pub async fn open(&self, request: Value) -> Caller {
        Caller(BufReader::new(call(&self.home.pipe(), &format!("{request}\n")).await).lines())
    }

    pub async fn send(&self, request: Value) -> Value {
        self.open(request).await.line().await.expect("there is an answer")
    }

    pub async fn resolves(&self, url: &str) -> Value {
        self.home.ask(url).await["url"].take()
    }
}

pub struct Caller(Lines<BufReader<UnixStream>>);

impl Caller {
    pub async fn line(&mut self) -> Option<Value> {
        soon(self.0.next_line()).await.unwrap().map(|line| serde_json::from_str(&line).unwrap())
    }

    /// Every line, until the watchdog closes the pipe.
    pub async fn rest(mut self) -> Vec<Value> {
        let mut lines = Vec::new();
        while let Some(line) = self.line().await {
            lines.push(line);
        }
        lines
    }
}

/// What [`request`] writes, with `more` fields.
pub fn resolve(id: &str, url: &str, more: Value) -> Value {
    let mut request: Value = serde_json::from_str(&request(id, url)).unwrap();
    request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    request
}

/// What `probe` prints when it sends `requests` from `home` to the node at `url`.
pub async fn probe(home: &Home, url: &str, requests: &[Value]) -> String {
    let input: String = requests.iter().map(|request| format!("{request}\n")).collect();
    let ran = finish(&mut home.command(&["probe", url]), &input).await;
    assert!(ran.succeeded, "{ran:?}");
    ran.stdout
}

pub fn plain(id: &str, url: &str) -> Value {
    resolve(id, url, json!({}))
}

/// Whether one line of `text` holds all of `parts`.
pub fn has_line(text: &str, parts: &[&str]) -> bool {
    text.lines().any(|line| parts.iter().all(|part| line.contains(part)))
}
