//! Decides which yt-dlp the workers run, and has one installed or updated when that is needed.

use crate::greeting::Greeting;
use crate::launcher::Launcher;
use crate::managed::Managed;
use crate::managed::progress::Progress;
use crate::options::{Installer, Options};
use crate::program::Program;
use crate::worker::Worker;
use meshdog_core::anyhow::anyhow;
use meshdog_core::{Error, Result, blocking};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{Mutex, watch};
use tokio::time::timeout;

/// What a user without a working yt-dlp can do. It names no local path, so that clients can be told.
pub const HOW_TO_INSTALL: &str = "Run `meshdog install`, or install a current yt-dlp \
    (pip install \"yt-dlp[default,curl-cffi,deno]\") and put it on PATH or in plugins.ytdlp.path.";

/// Most watchdogs run for an evening, so the first look for an update comes soon.
const FIRST_UPDATE_POLL: Duration = Duration::from_secs(30);
/// The time of the last update is on disk, and is looked at this often: a timer would stand still in sleep.
const UPDATE_POLL: Duration = Duration::from_secs(10 * 60);
/// How long an install that has failed is not tried again for a job.
const INSTALL_RETRY: Duration = Duration::from_secs(5 * 60);
/// So that an upgrade of the user's own yt-dlp takes effect.
const MAX_WORKER_AGE: Duration = Duration::from_secs(60 * 60);

#[derive(Clone)]
struct Choice {
    program: Arc<Program>,
    greeting: Greeting,
}

#[derive(Default)]
struct Status {
    chosen: Option<Choice>,
    /// Whether the next worker waits for an install.
    is_installing: bool,
    has_looked_for_update: bool,
}

pub struct Provisioner {
    pub options: Options,
    pub launcher: Launcher,
    pub home: PathBuf,
    status: watch::Sender<Status>,
    /// Held while a yt-dlp is sought. It holds the time of the last failed install.
    choosing: Mutex<Option<Instant>>,
}

impl Provisioner {
    pub fn new(options: Options, data_dir: &Path, enforce_addresses: bool) -> Result<Self> {
        let home = std::path::absolute(data_dir.join("ytdlp"))?;
        let launcher = Launcher::new(&options, &home, enforce_addresses)?;
        Ok(Self { options, launcher, home, status: watch::Sender::default(), choosing: Mutex::default() })
    }

    pub fn managed(&self) -> Managed<'_> {
        Managed { options: &self.options, launcher: &self.launcher, home: &self.home }
    }

    /// The version in use, once a worker has started.
    pub fn version(&self) -> Option<String> {
        self.status.borrow().chosen.as_ref().map(|it| it.greeting.version.clone())
    }

    /// Whether `worker` should give way to a new one.
    pub fn is_worn(&self, worker: &Worker) -> bool {
        worker.has_grown
            || worker.started.elapsed() >= MAX_WORKER_AGE
            || worker.jobs >= self.options.recycle_after.get()
            || self.status.borrow().chosen.as_ref().is_some_and(|it| it.program.path != worker.program.path)
    }

    /// Ends, with the reason, whenever a caller is better served by a yt-dlp of its own.
    pub async fn unfit(&self) -> &'static str {
        let mut changes = self.status.subscribe();
        loop {
            if let Some(reason) = self.why_unfit(&changes.borrow_and_update()) {
                return reason;
            }
            let _ = changes.changed().await;
        }
    }

    fn why_unfit(&self, status: &Status) -> Option<&'static str> {
        if status.is_installing {
            return Some("yt-dlp is being installed.");
        }
        let outdated = status.chosen.as_ref().filter(|it| self.options.manages() && it.greeting.is_outdated())?;
        match outdated.program.is_managed() {
            true => (!status.has_looked_for_update).then_some("yt-dlp is being updated."),
            false => Some("The yt-dlp on PATH is months old. Upgrade it, or run `meshdog install`."),
        }
    }

    /// Starts a worker, first finding or installing a yt-dlp if need be.
    pub async fn start_worker(&self) -> Result<Worker> {
        let mut failed_install = self.choosing.lock().await;
        if let Some(Choice { program, .. }) = self.chosen() {
            drop(failed_install);
            match self.launcher.start(program).await {
                // An update came in between.
                Ok(worker) if self.is_worn(&worker) => return Ok(worker),
                Ok(worker) => return Ok(self.choose(worker)),
                Err(error) => tracing::debug!("{error:#}"),
            }
            failed_install = self.choosing.lock().await;
        }
        let found = self.find().await;
        let may_install = self.options.manages() && failed_install.is_none_or(|at| at.elapsed() >= INSTALL_RETRY);
        if !may_install || found.as_ref().is_ok_and(|it| it.program.is_managed() || !it.greeting.is_outdated()) {
            return found.map(|worker| self.choose(worker)).map_err(with_advice);
        }

        self.status.send_modify(|status| status.is_installing = true);
        let installed = self.managed().install(self.unattended_installer(), Progress::Log).await;
        *failed_install = installed.is_err().then(Instant::now);
        let outcome = match (installed, found) {
            (Ok(worker), _) => Ok(self.choose(worker)),
            (Err(error), Ok(outdated)) => {
                tracing::warn!("The yt-dlp on PATH is months old, and {error:#}");
                Ok(self.choose(outdated))
            }
            (Err(error), Err(missing)) => Err(with_advice(anyhow!("{missing:#}, and {error:#}"))),
        };
        self.status.send_modify(|status| status.is_installing = false);
        outcome
    }

    /// Starts the first yt-dlp that is already here and works. An outdated one is the last resort, unless it can
    /// be updated.
    pub async fn find(&self) -> Result<Worker> {
        let options = self.options.clone();
        let home = self.home.clone();
        let mut outdated = None;
        let mut failure = None;
        for program in blocking(move || Program::candidates(&options, &home)).await? {
            let is_updated = program.is_managed() && self.options.manage;
            match self.launcher.start(Arc::new(program)).await {
                Ok(worker) if is_updated || !worker.greeting.is_outdated() => return Ok(worker),
                Ok(worker) => outdated = outdated.or(Some(worker)),
                Err(error) => {
                    tracing::debug!("{error:#}");
                    failure = failure.or(Some(error));
                }
            }
        }
        outdated.ok_or_else(|| failure.unwrap_or_else(|| anyhow!("no yt-dlp was found")))
    }

    /// Ends when a better yt-dlp has been chosen, with a worker that runs it. `refresh` brings a look forward.
    pub async fn next_update(&self, mut refresh: watch::Receiver<()>) -> Worker {
        let _ = self.status.subscribe().wait_for(|it| it.chosen.is_some() && self.options.manages()).await;
        let is_urgent = self.chosen().is_some_and(|it| it.greeting.is_outdated());
        let mut pause = if is_urgent { Duration::ZERO } else { FIRST_UPDATE_POLL };
        loop {
            let _ = timeout(pause.min(self.options.update_interval.0), refresh.changed()).await;
            pause = UPDATE_POLL;
            let Some(Choice { program, greeting }) = self.chosen() else { continue };
            let update = self.managed().update(&program, &greeting, self.unattended_installer()).await;
            let update = update.inspect_err(|error| tracing::warn!("yt-dlp stays as it is, since {error:#}"));
            let successor = update.ok().flatten().map(|worker| self.choose(worker));
            self.status.send_modify(|status| status.has_looked_for_update = true);
            if let Some(worker) = successor {
                return worker;
            }
        }
    }

    /// A download of programs from GitHub waits for the user to ask for it.
    fn unattended_installer(&self) -> Installer {
        match self.options.installer {
            Installer::Auto => Installer::Pip,
            chosen => chosen,
        }
    }

    fn chosen(&self) -> Option<Choice> {
        self.status.borrow().chosen.clone()
    }

    fn choose(&self, worker: Worker) -> Worker {
        if self.version().as_ref() != Some(&worker.greeting.version) {
            tracing::info!("yt-dlp {} is ready", worker.greeting.version);
            tracing::debug!("yt-dlp is {}", worker.program.path.display());
        }
        let choice = Choice { program: worker.program.clone(), greeting: worker.greeting.clone() };
        self.status.send_modify(|status| status.chosen = Some(choice));
        worker
    }
}

pub fn with_advice(error: Error) -> Error {
    anyhow!("{error:#}. {HOW_TO_INSTALL}")
}
