//! Runs the `meshdog` binary as its users do, beside nodes on loopback. The benchmarks use this too.

#![allow(dead_code, reason = "each test and benchmark uses a part")]

mod terminal;

#[allow(unused_imports, reason = "each test and benchmark uses a part")]
pub use terminal::Terminal;

use meshdog::compose::{NodeStack, RunningNode, Setup};
use meshdog::config::Settings;
use meshdog::video::{Job, Media, Outcome};
use meshdog::{Engine, NoOptions, async_trait};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process, setrlimit};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, UnixStream};
use tokio::process::{Child, Command};
use tokio::sync::watch;

pub const MESHDOG: &str = env!("CARGO_BIN_EXE_meshdog");
pub const TITLE: &str = "Night Train 夜行\x1b[2J";
const PATIENCE: Duration = Duration::from_secs(120);

/// Fails a test that would otherwise hang.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, future).await.expect("it happens in time")
}

/// For what announces itself in no other way.
pub async fn until<T>(mut probe: impl AsyncFnMut() -> Option<T>) -> T {
    soon(async {
        loop {
            match probe().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(2)).await,
            }
        }
    })
    .await
}

/// A number from the environment, for running a test at more than its everyday size.
pub fn size(variable: &str, usual: usize) -> usize {
    std::env::var(variable).map_or(usual, |text| text.parse().expect("a number"))
}

pub fn allow_many_descriptors() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();
}

/// A user's home folder, with a `config.toml` in it.
pub struct Home(tempfile::TempDir);

/// What a command that has ended left behind.
#[derive(Debug)]
pub struct Ran {
    pub succeeded: bool,
    pub stdout: String,
    pub stderr: String,
}

impl Home {
    pub fn new(config: impl AsRef<[u8]>) -> Self {
        let home = Self(tempfile::tempdir().unwrap());
        home.write("config.toml", config);
        home
    }

    /// A home whose watchdog dials `node`.
    pub fn dialling(node: impl std::fmt::Display, config: &str) -> Self {
        Self::new(format!("upstream.urls = '{node}'\n{config}"))
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        std::fs::write(self.path(relative), contents).unwrap();
    }

    pub fn state(&self, file: &str) -> PathBuf {
        self.path("state/meshdog").join(file)
    }

    pub fn pipe(&self) -> PathBuf {
        self.path("meshdog.sock")
    }

    pub fn log(&self) -> String {
        let files = std::fs::read_dir(self.state("logs")).unwrap();
        files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect()
    }

    /// `program`, as this user would run it. It installs no yt-dlp.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.envs([
            ("HOME", self.0.path()),
            ("XDG_RUNTIME_DIR", self.0.path()),
            ("XDG_STATE_HOME", &self.path("state")),
        ]);
        command.env("MESHDOG_PLUGINS__YTDLP__MANAGE", "false").current_dir(self.0.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(MESHDOG);
        command.args(args);
        command
    }

    /// `meshdog` after the shell commands `prelude`, such as `ulimit`.
    pub fn command_after(&self, prelude: &str, args: &[&str]) -> Command {
        let mut command = self.program("sh");
        command.args(["-c", &format!(r#"{prelude}; exec "$0" "$@""#), MESHDOG]).args(args);
        command
    }

    pub async fn run(&self, args: &[&str]) -> Ran {
        finish(&mut self.command(args), "").await
    }

    /// What a command that succeeds prints.
    pub async fn json(&self, args: &[&str]) -> Value {
        let ran = self.run(args).await;
        serde_json::from_str(&ran.stdout).ok().filter(|_| ran.succeeded).unwrap_or_else(|| panic!("{ran:?}"))
    }

    /// A watchdog whose link is up.
    pub async fn watchdog(&self) -> Process {
        Process::connected(&mut self.command(&[])).await
    }

    /// `meshdog node`, and the URL that it listens on.
    pub async fn node(&self) -> (Process, String) {
        let mut node = Process::start(&mut self.command(&["node"]));
        let url = node.rest_of_line("listening on ").await;
        (node, url)
    }

    /// Asks this user's watchdog for `url`.
    pub async fn ask(&self, url: &str) -> Value {
        answer(call(&self.pipe(), &request("caller", url)).await).await
    }

    /// Checks that this user's watchdog gets a new URL from an [`instant_node`].
    pub async fn assert_resolves(&self) {
        let url = format!("https://video.example/{}", fastrand::u64(..));
        let answer = self.ask(&url).await;
        assert_eq!(answer["url"], playback(&url), "{answer}");
    }
}

pub async fn finish(command: &mut Command, input: &str) -> Ran {
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let feed = async move { stdin.write_all(input.as_bytes()).await.ok() };
    let output = tokio::join!(feed, soon(child.wait_with_output())).1.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { succeeded: output.status.success(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

/// A program that keeps running. It is killed when this is dropped.
pub struct Process {
    pub child: Child,
    console: watch::Receiver<String>,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let (sender, console) = watch::channel(String::new());
        child.stdout.take().map(|stdout| tokio::spawn(collect(stdout, sender.clone())));
        child.stderr.take().map(|stderr| tokio::spawn(collect(stderr, sender)));
        Self { child, console }
    }

    pub async fn connected(command: &mut Command) -> Self {
        let mut watchdog = Self::start(command);
        watchdog.rest_of_line("connected to ").await;
        watchdog
    }

    /// Waits for `marker` to be printed.
    pub async fn rest_of_line(&mut self, marker: &str) -> String {
        soon(self.console.wait_for(|text| text.contains(marker))).await.ok();
        let console = self.console();
        let (_, rest) = console.split_once(marker).unwrap_or_else(|| panic!("`{marker}` is not in:\n{console}"));
        rest.lines().next().unwrap_or_default().into()
    }

    pub fn console(&self) -> String {
        self.console.borrow().clone()
    }

    pub fn pid(&self) -> u32 {
        self.child.id().expect("it is running")
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.pid() as i32).unwrap(), signal).unwrap();
    }

    /// Sends SIGTERM, and waits for it to end and for the last of its output.
    pub async fn stop(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        let status = soon(self.child.wait()).await.unwrap();
        soon(self.console.wait_for(|_| false)).await.ok();
        status
    }

    /// A figure in KiB from /proc, such as `VmRSS` or `VmHWM`.
    pub fn memory_kib(&self, figure: &str) -> usize {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let line = status.lines().find(|line| line.starts_with(figure)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse().unwrap()
    }

    pub fn descriptors(&self) -> usize {
        std::fs::read_dir(format!("/proc/{}/fd", self.pid())).unwrap().count()
    }
}

async fn collect(output: impl AsyncRead + Unpin, console: watch::Sender<String>) {
    let mut lines = BufReader::new(output).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        console.send_modify(|text| text.extend([&line, "\n"]));
    }
}

/// The line that a wrapper writes.
pub fn request(id: &str, url: &str) -> String {
    json!({"action": "resolve", "id": id, "url": url, "player": "avpro", "protocol_version": 3, "wrapper_deadline_ms": 90_000}).to_string() + "\n"
}

pub async fn call(pipe: &Path, bytes: &str) -> UnixStream {
    let mut stream = until(async || UnixStream::connect(pipe).await.ok()).await;
    // A refusal may come, and the pipe close, before all is written.
    stream.write_all(bytes.as_bytes()).await.ok();
    stream
}

pub async fn answer(stream: UnixStream) -> Value {
    let line = soon(BufReader::new(stream).lines().next_line()).await.unwrap().expect("there is an answer");
    serde_json::from_str(&line).unwrap()
}

/// The whole response to a GET.
pub async fn http_get(address: &str, path: &str) -> String {
    let mut stream = TcpStream::connect(address).await.unwrap();
    let request = format!("GET {path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n");
    stream.write_all(request.as_bytes()).await.unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).await.unwrap();
    response
}

pub fn playback(source: &str) -> String {
    source.replace("video.example", "cdn.example")
}

/// Answers at once with [`playback`], but never for a URL that ends in `hang`. `?title` adds [`TITLE`].
#[derive(Clone, Default)]
pub struct Instant {
    /// Has a receiver for each job that hangs.
    hanging: watch::Sender<()>,
}

impl Instant {
    pub async fn until_hanging(&self, count: usize) {
        until(async || (self.hanging.receiver_count() == count).then_some(())).await;
    }
}

#[async_trait]
impl Engine for Instant {
    async fn resolve(&self, job: &Job) -> Outcome {
        job.log("info", &format!("looking at {}\x1b[2J", job.url));
        if job.url.as_str().ends_with("hang") {
            self.hanging.subscribe().changed().await.ok();
        }
        let title = job.url.query_pairs().find(|(name, _)| name == "title").map(|_| TITLE.into());
        Media { url: playback(job.url.as_str()), title, ..Media::default() }.into()
    }
}

/// A node in this process, on a real WebSocket, with the engine [`Instant`].
pub async fn instant_node() -> (RunningNode, Instant) {
    let engine = Instant::default();
    (node_with("layers.node = []", engine.clone()).await, engine)
}

pub async fn node_with(config: &str, engine: impl Engine + Clone) -> RunningNode {
    let base = "node = { listen = 'ws://127.0.0.1:0/mesh', engines = 'test' }";
    let settings = Settings::default().with_toml(base).unwrap().with_toml(config).unwrap();
    let setup = Setup::new(settings, |registry| registry.engine("test", "", move |_: NoOptions, _| Ok(engine.clone())));
    NodeStack::compose(&setup.unwrap()).unwrap().start().await.unwrap()
}

/// The path of a real yt-dlp: the one on PATH, or else one that is installed once into the target folder.
pub async fn ytdlp() -> PathBuf {
    let data_dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join("data");
    meshdog_engine_ytdlp::ensure_installed(&Default::default(), &data_dir).await.unwrap().path
}

/// A port that was free a moment ago, for a program that cannot report the one that it was given.
/// It is below the range from which the system hands out ports, so that no other socket takes it meanwhile.
pub fn free_port() -> u16 {
    let is_free = |&port: &u16| std::net::TcpListener::bind(("127.0.0.1", port)).is_ok();
    std::iter::repeat_with(|| fastrand::u16(10_000..32_000)).take(100).find(is_free).unwrap()
}

/// Writes `cert.pem` and `key.pem`, for 127.0.0.1.
pub fn write_certificate(home: &Home) {
    let certified = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    home.write("cert.pem", certified.cert.pem());
    home.write("key.pem", certified.signing_key.serialize_pem());
}
