//! Decides which yt-dlp the workers run.

use crate::folder::Claimed;
use crate::managed::{Managed, Progress};
use crate::worker::{Greeting, Launcher, Worker};
use crate::{Installer, Options, Report, blocking};
use meshdog_core::anyhow::{anyhow, ensure};
use meshdog_core::{Result, lock};
use meshdog_engine_common::AddressRule;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// What a user without a working yt-dlp can do. It names no local path, so that clients can be told.
pub const HOW_TO_INSTALL: &str = "Run `meshdog install`, or install a current yt-dlp \
    (pip install \"yt-dlp[default,deno]\") and put it on PATH or in plugins.ytdlp.path.";

/// The time of the last update is on disk, and is looked at this often: a timer would stand still in sleep.
const UPDATE_POLL: Duration = Duration::from_secs(10 * 60);

/// Jobs wait for an install, so one that has failed is not tried again for a while.
const INSTALL_RETRY: Duration = Duration::from_secs(5 * 60);
/// So that an upgrade of the user's own yt-dlp takes effect.
const MAX_WORKER_AGE: Duration = Duration::from_secs(60 * 60);

/// A yt-dlp.
#[derive(Debug)]
pub struct Program {
    pub path: PathBuf,
    /// The folder of a managed one.
    pub folder: Option<Claimed>,
}

pub struct Supply {
    pub options: Options,
    pub launcher: Launcher,
    home: PathBuf,
    chosen: Mutex<Option<(Arc<Program>, Greeting)>>,
    /// Held while a yt-dlp is sought. It holds the time of the last failed install.
    choosing: tokio::sync::Mutex<Option<Instant>>,
}

impl Supply {
    pub fn new(options: Options, data_dir: &Path, rule: AddressRule) -> Result<Self> {
        let home = std::path::absolute(data_dir.join("ytdlp"))?;
        let launcher = Launcher::new(&options, &home, rule)?;
        Ok(Self { options, launcher, home, chosen: Mutex::default(), choosing: Default::default() })
    }

    pub fn managed(&self) -> Managed<'_> {
        Managed { options: &self.options, launcher: &self.launcher, home: &self.home }
    }

    /// The version in use, once a worker has started.
    pub fn version(&self) -> Option<String> {
        lock(&self.chosen).as_ref().map(|(_, greeting)| greeting.version.clone())
    }

    fn program(&self) -> Option<Arc<Program>> {
        lock(&self.chosen).as_ref().map(|(program, _)| program.clone())
    }

    /// Whether `worker` should give way to a new one.
    pub fn is_worn(&self, worker: &Worker) -> bool {
        worker.has_grown
            || worker.started.elapsed() >= MAX_WORKER_AGE
            || worker.jobs >= self.options.recycle_after.get()
            || self.program().is_some_and(|chosen| chosen.path != worker.program.path)
    }

    /// Starts a worker, first finding or installing a yt-dlp if need be.
    pub async fn start_worker(&self) -> Result<Worker> {
        let mut choosing = self.choosing.lock().await;
        if let Some(program) = self.program() {
            drop(choosing);
            match self.launcher.start(program).await {
                // An update came in between.
                Ok(worker) if self.is_worn(&worker) => return Ok(worker),
                Ok(worker) => return Ok(self.choose(worker)),
                Err(error) => tracing::debug!("{error:#}"),
            }
            choosing = self.choosing.lock().await;
        }
        let mut found = self.find().await;
        if let Err(missing) = &found
            && self.options.manages()
            && choosing.is_none_or(|failed| failed.elapsed() >= INSTALL_RETRY)
        {
            // A download of programs from GitHub waits for the user to ask for it.
            let installer = match self.options.installer {
                Installer::Auto => Installer::Pip,
                chosen => chosen,
            };
            let installed = self.managed().install(installer, Progress::Log).await;
            *choosing = installed.is_err().then(Instant::now);
            found = installed.map_err(|error| anyhow!("{missing:#}, and {error:#}"));
        }
        let worker = self.choose(found.map_err(with_advice)?);
        drop(choosing);
        Ok(worker)
    }

    /// Starts the first yt-dlp that is already here and works.
    pub async fn find(&self) -> Result<Worker> {
        let (options, home) = (self.options.clone(), self.home.clone());
        let mut failure = None;
        for program in blocking(move || candidates(&options, &home)).await? {
            match self.launcher.start(Arc::new(program)).await {
                Ok(worker) => return Ok(worker),
                Err(error) => {
                    tracing::debug!("{error:#}");
                    failure.get_or_insert(error);
                }
            }
        }
        Err(failure.unwrap_or_else(|| anyhow!("no yt-dlp was found")))
    }

    /// Ends when a newer managed yt-dlp has been chosen.
    pub async fn next_update(&self) {
        let poll = UPDATE_POLL.min(self.options.update_interval.0);
        // Most watchdogs run for an evening, so the first look comes soon.
        let mut pause = poll.min(Duration::from_secs(30));
        loop {
            tokio::time::sleep(std::mem::replace(&mut pause, poll)).await;
            let chosen = lock(&self.chosen).clone().filter(|_| self.options.manages());
            let Some((in_use, greeting)) = chosen.filter(|(it, _)| it.folder.is_some()) else {
                continue;
            };
            match self.managed().update(&in_use, &greeting).await {
                Ok(Some(worker)) => return drop(self.choose(worker)),
                Ok(None) => {}
                Err(error) => tracing::warn!("yt-dlp stays as it is, since {error:#}"),
            }
        }
    }

    fn choose(&self, worker: Worker) -> Worker {
        let report = Report::of(&worker);
        let chosen = (worker.program.clone(), worker.greeting.clone());
        let before = lock(&self.chosen).replace(chosen);
        if before.is_none_or(|(_, greeting)| greeting.version != report.version) {
            tracing::info!("yt-dlp {} is ready", report.version);
            tracing::debug!("yt-dlp is {}", report.path.display());
            report.problems.iter().for_each(|problem| tracing::warn!("{problem}"));
        }
        worker
    }
}

pub fn with_advice(error: meshdog_core::Error) -> meshdog_core::Error {
    anyhow!("{error:#}. {HOW_TO_INSTALL}")
}

/// The programs to try, in order.
fn candidates(options: &Options, home: &Path) -> Result<Vec<Program>> {
    let unmanaged = |path| Program { path, folder: None };
    if let Some(path) = &options.path {
        ensure!(
            !is_wrapper(path),
            "plugins.ytdlp.path names {}, which is meshdog's wrapper and not yt-dlp",
            path.display()
        );
        return Ok(vec![unmanaged(path.to_path_buf())]);
    }
    let on_path = which::which_all("yt-dlp").into_iter().flatten();
    let trusted = on_path.filter(|path| !is_in_local_low(path) && !is_wrapper(path));
    let mut programs: Vec<_> = trusted.filter_map(|path| std::path::absolute(path).ok()).map(unmanaged).collect();
    if let Some(managed) = crate::managed::current(home) {
        // It comes first while it is kept up to date.
        programs.insert(if options.manage { 0 } else { programs.len() }, managed);
    }
    Ok(programs)
}

/// Any low-integrity program can write there.
fn is_in_local_low(path: &Path) -> bool {
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    real.iter().any(|folder| folder.eq_ignore_ascii_case("LocalLow"))
}

/// Running the wrapper would not tell, since it passes `--version` on. But it holds the name of a variable that
/// it reads, and yt-dlp does not.
fn is_wrapper(path: &Path) -> bool {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(4 << 20).read_to_end(&mut start));
    memchr::memmem::find(&start, b"MESHDOG_PIPE__PATH").is_some()
}
