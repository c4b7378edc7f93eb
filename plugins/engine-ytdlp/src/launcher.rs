//! Starts workers.

use crate::folder::Scratch;
use crate::options::{Invocation, Options};
use crate::plugin::Plugin;
use crate::process::Process;
use crate::program::Program;
use crate::worker::Worker;
use meshdog_core::anyhow::anyhow;
use meshdog_core::{Result, blocking};
use serde_json::json;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tokio::process::Command;
use tokio::sync::Mutex;
use tokio::time::timeout;

/// Long enough for a virus scanner to read a new standalone build.
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// All that it takes to start a worker, but for the yt-dlp.
pub struct Launcher {
    pub configs: Vec<Invocation>,
    enforce_addresses: bool,
    home: PathBuf,
    plugin: Mutex<Option<Arc<Plugin>>>,
}

impl Launcher {
    pub fn new(options: &Options, home: &Path, enforce_addresses: bool) -> Result<Self> {
        Ok(Self { configs: options.invocations()?, enforce_addresses, home: home.into(), plugin: Mutex::default() })
    }

    pub async fn start(&self, program: Arc<Program>) -> Result<Worker> {
        let plugin = self.plugin().await?;
        // The standalone build unpacks itself into the temporary folder, and cannot tidy up when it is killed.
        let temporary = Scratch::new_in(plugin.folder()).await;
        let (process, stderr) = Process::spawn(command(&program, &plugin, &temporary)?).await?;
        let complaint = tokio::spawn(stderr.log_all());
        let mut worker = Worker::new(process, program, plugin, temporary);
        // Options go down the pipe, since other users can read a command line.
        let setup = json!({
            "configs": self.configs,
            "enforce_addresses": self.enforce_addresses,
            "cache": self.home.join("cache").to_string_lossy(),
        });
        let Err(error) = timeout(START_TIMEOUT, worker.greet(setup)).await.unwrap_or_else(|late| Err(late.into()))
        else {
            return Ok(worker);
        };
        let path = worker.program.path.clone();
        worker.end().await;
        let complaint = timeout(Duration::from_secs(1), complaint).await;
        let cause = complaint.ok().and_then(|joined| joined.ok()?).unwrap_or(error.to_string());
        Err(anyhow!("{} does not start as a worker: {cause}", path.display()))
    }

    /// It is written at first use, and again if it has been deleted.
    async fn plugin(&self) -> Result<Arc<Plugin>> {
        let mut written = self.plugin.lock().await;
        if let Some(plugin) = &*written
            && plugin.exists().await
        {
            return Ok(plugin.clone());
        }
        let home = self.home.clone();
        let plugin = blocking(move || Plugin::write(&home)).await?;
        Ok(written.insert(Arc::new(plugin)).clone())
    }
}

fn command(program: &Program, plugin: &Plugin, temporary: &Scratch) -> Result<Command> {
    let mut command = Command::new(&program.path);
    command.args(["--ignore-config", "--use-postprocessor=MeshdogWorker", "--plugin-dirs"]);
    command.arg(plugin.search_path()).current_dir(plugin.folder());
    command.env_remove("YTDLP_NO_PLUGINS");
    if let Some(folder) = temporary.path() {
        command.envs(["TMPDIR", "TEMP", "TMP"].map(|name| (name, folder)));
    }
    // yt-dlp looks for its JavaScript runtime on PATH.
    let inherited = env::var_os("PATH").unwrap_or_default();
    let beside = program.path.parent().map(PathBuf::from);
    command.env("PATH", env::join_paths(beside.into_iter().chain(env::split_paths(&inherited)))?);
    Ok(command)
}
