//! The engine `ytdlp`: a pool of warm yt-dlp processes, and a yt-dlp of meshdog's own where there is none.

mod engine;
mod folder;
mod managed;
mod options;
mod pool;
mod process;
mod supply;
mod worker;

pub use engine::Ytdlp;
pub use options::{Config, Installer, Options};

use managed::Progress;
use meshdog_core::{Policy, Registry, Result};
use std::path::{Path, PathBuf};
use supply::{Supply, with_advice};
use worker::Worker;

/// Adds the engine `ytdlp`.
pub fn register(registry: &mut Registry) {
    registry.engine("ytdlp", "Resolves pages with warm yt-dlp workers", |options, context| {
        Ytdlp::new(options, &context.data_dir, context.policy.into())
    });
}

/// A yt-dlp that has just been seen to start as a worker.
#[derive(Clone, Debug)]
pub struct Report {
    /// The program.
    pub path: PathBuf,
    /// Such as `2026.12.12`.
    pub version: String,
    /// Whether meshdog installed it.
    pub is_managed: bool,
    /// Such as `deno 2.9.9`.
    pub js_runtime: Option<String>,
    /// What is amiss, each with how to mend it.
    pub problems: Vec<String>,
}

impl Report {
    fn of(worker: &Worker) -> Self {
        let worker::Greeting { version, js_runtime, mut problems, .. } = worker.greeting.clone();
        if js_runtime.is_none() && problems.is_empty() {
            problems.push(
                "yt-dlp has no JavaScript runtime, which YouTube needs. \
                 Run `meshdog install`, or put deno on PATH."
                    .into(),
            );
        }
        let (path, is_managed) = (worker.program.path.clone(), worker.program.folder.is_some());
        Self { path, version, is_managed, js_runtime, problems }
    }
}

/// Reports on the yt-dlp that the engine would use, and installs nothing. The error says how to get one.
pub async fn inspect(options: &Options, data_dir: &Path) -> Result<Report> {
    let supply = Supply::new(options.clone(), data_dir, Policy::default().into())?;
    Ok(Report::of(&supply.find().await.map_err(with_advice)?))
}

/// Makes sure that there is a yt-dlp with a JavaScript runtime, as far as `path` and `manage` allow.
/// Progress is drawn on stderr, if that is a terminal.
pub async fn ensure_installed(options: &Options, data_dir: &Path) -> Result<Report> {
    let supply = Supply::new(options.clone(), data_dir, Policy::default().into())?;
    let found = supply.find().await.map(|worker| Report::of(&worker));
    if !options.manages() || found.as_ref().is_ok_and(|it| it.is_managed || it.js_runtime.is_some()) {
        return found.map_err(with_advice);
    }
    match (supply.managed().install(options.installer, Progress::Bars).await, found) {
        (Ok(worker), _) => Ok(Report::of(&worker)),
        (Err(error), Ok(mut report)) => {
            report.problems.push(format!("{error:#}"));
            Ok(report)
        }
        (Err(error), Err(_)) => Err(error),
    }
}

/// Runs `work` off the runtime.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}
