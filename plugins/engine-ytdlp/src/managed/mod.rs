//! meshdog's own yt-dlp.
//!
//! Each install has a new folder under `installs`, and the file `current` names it only once a worker has
//! started from it. So an install that fails or is killed changes nothing, and no running worker loses a file.

mod pip;
pub mod progress;
mod standalone;

use crate::folder::{self, Claimed};
use crate::greeting::Greeting;
use crate::launcher::Launcher;
use crate::managed::progress::Progress;
use crate::options::{Installer, Options};
use crate::program::{CURRENT, INSTALLS, Program};
use crate::worker::Worker;
use meshdog_core::anyhow::{Context, anyhow, ensure};
use meshdog_core::{Result, blocking, files};
use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use tokio::time::{sleep, timeout};

/// Its time of modification is that of the last look for an update, and it holds the packages that were looked for.
const CHECKED: &str = "checked";
const LOCK: &str = "install.lock";
const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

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

    /// If there is a better yt-dlp than `in_use`, and it works as well, returns a worker that runs it.
    /// `installer` is for when there is no managed one, and `in_use` is deficient or has been deleted.
    pub async fn update(&self, in_use: &Program, greeting: &Greeting, installer: Installer) -> Result<Option<Worker>> {
        let _turn = self.wait_for_turn(Progress::Log).await?;
        match self.current().await? {
            Some(current) if current.path != in_use.path => self.launcher.start(Arc::new(current)).await.map(Some),
            _ if !self.is_due().await => Ok(None),
            Some(current) => self.upgrade(&current, greeting, Progress::Log).await,
            None if in_use.is_managed() || greeting.is_deficient() => {
                self.replace(installer, None, Progress::Log).await.map(Some)
            }
            None => Ok(None),
        }
    }

    /// Like an update that is due now, if the managed yt-dlp of `worker` is outdated or lacks a package.
    pub async fn complete(&self, worker: &Worker, progress: Progress) -> Result<Option<Worker>> {
        if !worker.greeting.is_outdated() && !pip::lacks_packages(folder_of(&worker.program)?).await {
            return Ok(None);
        }
        let _turn = self.wait_for_turn(progress).await?;
        match self.current().await? {
            Some(current) if current.path != worker.program.path => {
                self.launcher.start(Arc::new(current)).await.map(Some)
            }
            _ => self.upgrade(&worker.program, &worker.greeting, progress).await,
        }
    }

    /// Whether any process is installing, or looking for an update.
    pub async fn is_installing(&self) -> bool {
        let lock = self.home.join(LOCK);
        let is_held = move || Ok(matches!(File::open(lock)?.try_lock_shared(), Err(TryLockError::WouldBlock)));
        blocking(is_held).await.unwrap_or(false)
    }

    async fn is_due(&self) -> bool {
        let path = self.home.join(CHECKED);
        let checked = tokio::fs::metadata(&path).await.and_then(|it| it.modified());
        let age = checked.ok().and_then(|time| SystemTime::now().duration_since(time).ok());
        let packages = tokio::fs::read_to_string(&path).await.unwrap_or_default();
        packages != pip::COMPLETE || age.is_none_or(|age| age >= self.options.update_interval.0)
    }

    async fn upgrade(&self, old: &Program, greeting: &Greeting, progress: Progress) -> Result<Option<Worker>> {
        self.tidy().await?;
        let folder = folder_of(old)?;
        let check = async {
            Result::<_>::Ok(match pip::made(folder).await {
                true => pip::is_outdated(folder, self.options).await?.then_some(Installer::Pip),
                false => standalone::is_outdated(folder, self.options).await?.then_some(Installer::Standalone),
            })
        };
        match timeout(TIME_LIMIT, check).await?.context("the look for an update failed")? {
            Some(installer) => self.replace(installer, Some((folder, greeting)), progress).await.map(Some),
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
            let worker = self.launcher.start(Arc::new(Program::managed(folder))).await?;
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
        blocking(move || Ok(Program::current(&home))).await
    }

    /// Removes the installs that are neither current nor in use, and notes the time.
    async fn tidy(&self) -> Result<()> {
        let home = self.home.to_owned();
        blocking(move || {
            let _spared = Program::current(&home);
            folder::sweep(&home.join(INSTALLS));
            Ok(fs::write(home.join(CHECKED), pip::COMPLETE)?)
        })
        .await
    }

    /// One process installs at a time. The system frees the lock if that one is killed.
    async fn wait_for_turn(&self, progress: Progress) -> Result<File> {
        let home = self.home.to_owned();
        let open = move || {
            let lock = fs::create_dir_all(&home).and_then(|()| File::create(home.join(LOCK)));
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

fn folder_of(program: &Program) -> Result<&Path> {
    Ok(&program.folder.as_ref().context("it is not managed")?.path)
}
