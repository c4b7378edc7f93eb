//! One warm yt-dlp process. The Python in `worker/` is the other side of the conversation.

use crate::folder::{self, Claimed};
use crate::options::Invocation;
use crate::preferences::Preferences;
use crate::process::{Family, Lines, Process};
use crate::reply::{self, Verdict};
use crate::supply::Program;
use crate::{Options, blocking};
use meshdog_core::Result;
use meshdog_core::anyhow::{Context, anyhow, bail};
use meshdog_core::video::Job;
use meshdog_engine_common::AddressRule;
use serde::Deserialize;
use serde_json::json;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs};
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::OnceCell;
use tokio::time::timeout;
use url::Url;

/// Long enough for a virus scanner to read a new standalone build.
const START_TIMEOUT: Duration = Duration::from_secs(60);

const SOURCES: [(&str, &str); 10] = [
    ("__init__.py", include_str!("../worker/__init__.py")),
    ("channel.py", include_str!("../worker/channel.py")),
    ("client.py", include_str!("../worker/client.py")),
    ("cookies.py", include_str!("../worker/cookies.py")),
    ("curl.py", include_str!("../worker/curl.py")),
    ("formats.py", include_str!("../worker/formats.py")),
    ("guard.py", include_str!("../worker/guard.py")),
    ("playback.py", include_str!("../worker/playback.py")),
    ("redact.py", include_str!("../worker/redact.py")),
    ("session.py", include_str!("../worker/session.py")),
];

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Said {
    Ready(Greeting),
    Warning(String),
    MayReach(String),
    Done { verdict: Verdict, has_grown: bool },
}

/// What a worker says of itself once it is warm.
#[derive(Clone, Default, Deserialize)]
pub struct Greeting {
    pub version: String,
    pub js_runtime: Option<String>,
    /// Whether it resolved a page that needs no network.
    pub has_passed_trial: bool,
    /// Why a config cannot be used. These may name local files.
    pub problems: Vec<String>,
}

/// All that it takes to start a worker, but for the yt-dlp.
pub struct Launcher {
    pub configs: Vec<Invocation>,
    pub rule: AddressRule,
    preferences: Preferences,
    home: PathBuf,
    plugin: OnceCell<Arc<Claimed>>,
}

impl Launcher {
    pub fn new(options: &Options, home: &Path, rule: AddressRule) -> Result<Self> {
        Ok(Self {
            configs: options.invocations()?,
            rule,
            preferences: options.prefer.clone(),
            home: home.into(),
            plugin: OnceCell::new(),
        })
    }

    pub async fn start(&self, program: Arc<Program>) -> Result<Worker> {
        let home = self.home.clone();
        let plugin = self.plugin.get_or_try_init(|| blocking(move || write_plugin(&home))).await?;
        // The standalone build unpacks itself into the temporary folder, and cannot tidy up when it is killed.
        let parent = plugin.path.clone();
        let temporary = Scratch(blocking(|| Ok(TempDir::new_in(parent)?)).await.ok());

        let mut command = Command::new(&program.path);
        command.args(["--ignore-config", "--use-postprocessor=MeshdogWorker", "--plugin-dirs"]);
        command.arg(plugin.path.join("plugins")).current_dir(&plugin.path);
        command.env_remove("YTDLP_NO_PLUGINS");
        if let Some(folder) = &temporary.0 {
            command.envs(["TMPDIR", "TEMP", "TMP"].map(|name| (name, folder.path())));
        }
        // yt-dlp looks for its JavaScript runtime on PATH.
        let inherited = env::var_os("PATH").unwrap_or_default();
        let beside = program.path.parent().map(PathBuf::from);
        command.env("PATH", env::join_paths(beside.into_iter().chain(env::split_paths(&inherited)))?);

        let Process { family, stdin, stdout, stderr } = Process::spawn(command).await?;
        let complaint = tokio::spawn(stderr.log_all());
        let mut worker = Worker {
            family,
            stdin,
            stdout,
            rule: self.rule.clone(),
            program,
            greeting: Greeting::default(),
            started: Instant::now(),
            jobs: 0,
            has_grown: false,
            _temporary: temporary,
        };
        // Options go down the pipe, since other users can read a command line.
        let setup = json!({
            "configs": self.configs,
            "enforce_addresses": self.rule.is_enforced(),
            "preferences": self.preferences,
            "cache": self.home.join("cache").to_string_lossy(),
        });
        let Err(error) = timeout(START_TIMEOUT, worker.greet(setup)).await.unwrap_or_else(|late| Err(late.into()))
        else {
            return Ok(worker);
        };
        let path = worker.program.path.clone();
        worker.family.end().await;
        let complaint = timeout(Duration::from_secs(1), complaint).await;
        let cause = complaint.ok().and_then(|joined| joined.ok()?).unwrap_or(error.to_string());
        Err(anyhow!("{} does not start as a worker: {cause}", path.display()))
    }
}

fn write_plugin(home: &Path) -> Result<Arc<Claimed>> {
    let parent = home.join("run");
    folder::sweep(&parent);
    let write = |parent: &Path| {
        let folder = Claimed::create(parent)?;
        let package = folder.path.join("plugins/meshdog/yt_dlp_plugins/postprocessor/meshdog");
        fs::create_dir_all(&package)?;
        SOURCES.iter().try_for_each(|(name, text)| fs::write(package.join(name), text))?;
        std::io::Result::Ok(Arc::new(folder))
    };
    // A full or read-only data folder must not stop a yt-dlp that is already installed.
    let elsewhere = |_| write(&TempDir::with_prefix("meshdog-")?.keep());
    write(&parent).or_else(elsewhere).with_context(|| format!("cannot write to {}", parent.display()))
}

/// A temporary folder that is removed off the runtime.
struct Scratch(Option<TempDir>);

impl Drop for Scratch {
    fn drop(&mut self) {
        if let (Some(folder), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(async {
                // Windows removes no file of a process that is still dying.
                tokio::time::sleep(Duration::from_secs(1)).await;
                tokio::task::spawn_blocking(|| folder.close());
            });
        }
    }
}

/// Dropping a worker kills it.
pub struct Worker {
    pub family: Family,
    stdin: ChildStdin,
    stdout: Lines<ChildStdout>,
    rule: AddressRule,
    pub program: Arc<Program>,
    pub greeting: Greeting,
    pub started: Instant,
    pub jobs: u32,
    pub has_grown: bool,
    _temporary: Scratch,
}

impl Worker {
    /// Tries one config. After an error, or if this is dropped midway, the worker is of no more use.
    pub async fn resolve(&mut self, job: &Job, config: usize) -> Result<Verdict> {
        self.jobs = self.jobs.saturating_add(1);
        self.send(reply::question(job, config)).await?;
        loop {
            match self.receive().await? {
                Said::Warning(text) => job.log("warning", &text),
                Said::Done { verdict, has_grown } => {
                    self.has_grown = has_grown;
                    return Ok(verdict);
                }
                _ => bail!("it spoke out of turn"),
            }
        }
    }

    async fn greet(&mut self, setup: serde_json::Value) -> Result<()> {
        self.send(setup).await?;
        let Said::Ready(greeting) = self.receive().await? else { bail!("it spoke out of turn") };
        self.greeting = greeting;
        Ok(())
    }

    async fn send(&mut self, message: serde_json::Value) -> Result<()> {
        Ok(self.stdin.write_all(format!("{message}\n").as_bytes()).await?)
    }

    /// The next thing that the worker says, apart from its questions about hosts, which are answered here.
    async fn receive(&mut self) -> Result<Said> {
        loop {
            let line = self.stdout.next().await.context("it ended")?;
            // What yt-dlp or another plugin prints before ours takes over is not for us.
            if !line.starts_with('{') {
                continue;
            }
            let host = match serde_json::from_str(&line)? {
                Said::MayReach(host) => host,
                other => return Ok(other),
            };
            let is_allowed = match Url::parse(&format!("http://{host}")) {
                Ok(url) => self.rule.allows_destination(&url).await,
                Err(_) => false,
            };
            self.send(is_allowed.into()).await?;
        }
    }
}
