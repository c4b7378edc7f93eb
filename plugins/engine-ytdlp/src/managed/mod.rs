//! meshdog's own yt-dlp.
//!
//! Each install has a new folder under `installs`, and the file `current` names it only once a worker has
//! started from it. So an install that fails or is killed changes nothing, and no running worker loses a file.

mod pip;
mod progress;
mod standalone;

pub use progress::Progress;

use crate::folder::{self, Claimed};
use crate::supply::Program;
use crate::worker::{Greeting, Launcher, Worker};
use crate::{Installer, Options, blocking};
use meshdog_core::anyhow::{Context, anyhow, ensure};
use meshdog_core::{Result, files};
use std::env::consts::EXE_SUFFIX;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tokio::time::{sleep, timeout};

const INSTALLS: &str = "installs";
const CURRENT: &str = "current";
/// Its time of modification is that of the last look for an update.
const CHECKED: &str = "checked";
const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

/// The yt-dlp that was installed last. This blocks.
pub fn current(home: &Path) -> Option<Program> {
    let name = fs::read_to_string(home.join(CURRENT)).ok()?;
    Some(program_in(Claimed::open(home.join(INSTALLS).join(name.trim())).ok()?))
}

fn program_in(folder: Claimed) -> Program {
    Program { path: executable(&folder.path, "yt-dlp"), folder: Some(folder) }
}

/// Both kinds of install keep their programs where a Python environment does.
fn executable(folder: &Path, name: &str) -> PathBuf {
    folder.join(if cfg!(windows) { "Scripts" } else { "bin" }).join(format!("{name}{EXE_SUFFIX}"))
}

pub struct Managed<'a> {
    pub options: &'a Options,
    pub launcher: &'a Launcher,
    pub home: &'a Path,
}

impl Managed<'_> {
    /// Installs a yt-dlp, unless another process has just done so, and starts a worker from it.
    pub async fn install(&self, installer: Installer, progress: Progress) -> Result<Worker> {
        let _turn = self.wait_for_turn(progress).await?;
        if let Some(program) = self.current().await?
            && let Ok(worker) = self.launcher.start(Arc::new(program)).await
        {
            return Ok(worker);
        }
        match self.replace(installer, None, progress).await {
            Err(first) if installer == Installer::Auto => {
                let second = self.replace(Installer::Standalone, None, progress).await;
                second.map_err(|second| anyhow!("{first:#}; then {second:#}"))
            }
            outcome => outcome,
        }
    }

    /// If there is a newer yt-dlp than `in_use`, and it works as well, returns a worker that runs it.
    pub async fn update(&self, in_use: &Program, greeting: &Greeting) -> Result<Option<Worker>> {
        let _turn = self.wait_for_turn(Progress::Log).await?;
        let Some(current) = self.current().await? else { return Ok(None) };
        if current.path != in_use.path {
            return self.launcher.start(Arc::new(current)).await.map(Some);
        }
        let checked = tokio::fs::metadata(self.home.join(CHECKED)).await.and_then(|it| it.modified());
        let age = checked.ok().and_then(|time| SystemTime::now().duration_since(time).ok());
        if age.is_some_and(|age| age < self.options.update_interval.0) {
            return Ok(None);
        }
        self.tidy().await?;
        let folder = &current.folder.as_ref().context("it is not managed")?.path;
        let check = async {
            Result::<_>::Ok(match pip::made(folder).await {
                true => pip::is_outdated(folder, self.options).await?.then_some(Installer::Pip),
                false => standalone::is_outdated(folder, self.options).await?.then_some(Installer::Standalone),
            })
        };
        match timeout(TIME_LIMIT, check).await?.context("the look for an update failed")? {
            Some(installer) => self.replace(installer, Some((folder, greeting)), Progress::Log).await.map(Some),
            None => Ok(None),
        }
    }

    async fn replace(
        &self,
        installer: Installer,
        old: Option<(&Path, &Greeting)>,
        progress: Progress,
    ) -> Result<Worker> {
        self.tidy().await?;
        let installs = self.home.join(INSTALLS);
        let folder = blocking(move || Ok(Claimed::create(&installs)?)).await?;
        let path = folder.path.clone();
        let fill = async {
            match installer {
                Installer::Standalone => {
                    standalone::install(&path, old.map(|(folder, _)| folder), self.options, progress)
                        .await
                        .context("the standalone yt-dlp could not be fetched")
                }
                _ => {
                    pip::install(&path, self.options, progress).await.context("yt-dlp could not be installed with pip")
                }
            }
        };
        let worker = async {
            timeout(TIME_LIMIT, fill).await.context("the install took too long")??;
            let worker = self.launcher.start(Arc::new(program_in(folder))).await?;
            let is_worse = old.is_some_and(|(_, old)| old.has_passed_trial) && !worker.greeting.has_passed_trial;
            ensure!(!is_worse, "yt-dlp {} cannot resolve a plain page as a worker", worker.greeting.version);
            Ok(worker)
        };
        let worker = match worker.await {
            Ok(worker) => worker,
            Err(error) => {
                let _ = tokio::fs::remove_dir_all(&path).await;
                return Err(error);
            }
        };
        let home = self.home.to_owned();
        blocking(move || {
            let name = path.file_name().unwrap_or_default();
            Ok(files::replace(&home.join(CURRENT), |file| file.write_all(name.as_encoded_bytes()))?)
        })
        .await?;
        Ok(worker)
    }

    async fn current(&self) -> Result<Option<Program>> {
        let home = self.home.to_owned();
        blocking(move || Ok(current(&home))).await
    }

    /// Removes the installs that are neither current nor in use, and notes the time.
    async fn tidy(&self) -> Result<()> {
        let home = self.home.to_owned();
        blocking(move || {
            let _spared = current(&home);
            folder::sweep(&home.join(INSTALLS));
            Ok(File::create(home.join(CHECKED))?.set_modified(SystemTime::now())?)
        })
        .await
    }

    /// One process installs at a time. The system frees the lock if that one is killed.
    async fn wait_for_turn(&self, progress: Progress) -> Result<File> {
        let home = self.home.to_owned();
        let open = move || {
            let lock = fs::create_dir_all(&home).and_then(|()| File::create(home.join("install.lock")));
            lock.with_context(|| format!("cannot write to {}", home.display()))
        };
        let lock = blocking(open).await?;
        let mut waiting = None;
        // Polled, since a thread that is blocked on a lock would hold up the end of the process.
        loop {
            match lock.try_lock() {
                Ok(()) => return Ok(lock),
                Err(TryLockError::Error(error)) => return Err(error.into()),
                Err(TryLockError::WouldBlock) => {}
            }
            waiting.get_or_insert_with(|| progress.step("Waiting for another meshdog to install yt-dlp"));
            sleep(Duration::from_millis(100)).await;
        }
    }
}
