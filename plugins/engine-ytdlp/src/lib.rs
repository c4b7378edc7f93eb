//! The engine `ytdlp`: a pool of warm yt-dlp processes, and a yt-dlp of meshdog's own where there is none.

mod engine;
mod folder;
mod managed;
mod options;
mod pool;
mod preferences;
mod process;
mod reply;
mod supply;
mod worker;

pub use engine::Ytdlp;
pub use options::{Config, Installer, Options};
pub use preferences::Preferences;

use managed::Progress;
use meshdog_core::blocking;
use meshdog_core::doctor::{Finding, Inspection};
use meshdog_core::video::Policy;
use meshdog_core::{Registry, Result};
use std::path::{Path, PathBuf};
use supply::{Supply, with_advice};
use worker::Worker;

/// Adds the engine `ytdlp`.
pub fn register(registry: &mut Registry) {
    registry.engine("ytdlp", "Resolves pages with warm yt-dlp workers", |options, context| {
        Ytdlp::new(options, &context.data_dir, context.policy().into())
    });
    registry.doctor("ytdlp", async |options: Options, inspection: Inspection| {
        if !inspection.is_in_use {
            return vec![Finding::ok(TOPIC, "this config needs none on this machine")];
        }
        match inspect(&options, &inspection.context.data_dir).await {
            Ok(report) => report.findings(Finding::failure),
            Err(error) => vec![Finding::failure(TOPIC, error)],
        }
    });
    registry.installer("ytdlp", async |options: Options, inspection: Inspection| {
        if !inspection.is_in_use {
            return Vec::new();
        }
        match ensure_installed(&options, &inspection.context.data_dir).await {
            Ok(report) => report.findings(Finding::note),
            Err(error) if options.manage => vec![Finding::failure(TOPIC, error)],
            Err(error) => vec![Finding::note(TOPIC, error)],
        }
    });
}

const TOPIC: &str = "yt-dlp";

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
    fn findings(self, problem: fn(&'static str, String) -> Finding) -> Vec<Finding> {
        let runtime = self.js_runtime.as_deref().unwrap_or("no JavaScript runtime");
        let found = Finding::ok(TOPIC, format!("{} with {runtime}, at {}", self.version, self.path.display()));
        [found].into_iter().chain(self.problems.into_iter().map(|text| problem(TOPIC, text))).collect()
    }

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
