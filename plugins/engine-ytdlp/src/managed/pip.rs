//! yt-dlp from PyPI, in a Python environment of its own.

use super::{Progress, executable};
use crate::process::run;
use crate::{Options, blocking};
use meshdog_core::Result;
use meshdog_core::anyhow::bail;
use serde::Deserialize;
use std::path::{Path, PathBuf};
use tokio::process::Command;

const REQUIREMENT: &str = "yt-dlp[default,deno]";
/// On an older Python, pip would settle for a yt-dlp too old to be of use.
const OLDEST_PYTHON: (u8, u8) = (3, 11);

/// Whether `folder` is a Python environment.
pub async fn made(folder: &Path) -> bool {
    tokio::fs::metadata(folder.join("pyvenv.cfg")).await.is_ok()
}

pub async fn install(folder: &Path, options: &Options, progress: Progress) -> Result<()> {
    let mut venv = Command::new(find_python().await?);
    venv.args(["-I", "-m", "venv"]).arg(folder);
    let step = progress.step("Installing yt-dlp: making a Python environment (1 of 3)");
    run(venv, |_| {}).await?;
    drop(step);

    let mut step = progress.step("Installing yt-dlp: downloading (2 of 3)");
    run(pip(folder, options, &["install", "--progress-bar=off", REQUIREMENT]), |line| {
        if line.starts_with("Installing collected packages") {
            step.finish_and_clear();
            step = progress.step("Installing yt-dlp: unpacking (3 of 3)");
        } else if line.starts_with("Downloading") {
            step.set_message(line.to_owned());
        }
    })
    .await
}

pub async fn is_outdated(folder: &Path, options: &Options) -> Result<bool> {
    #[derive(Deserialize)]
    struct Package {
        name: String,
    }
    let mut outdated = Vec::<Package>::new();
    run(pip(folder, options, &["list", "--outdated", "--format=json"]), |line| {
        outdated.extend(serde_json::from_str::<Vec<_>>(line).unwrap_or_default());
    })
    .await?;
    Ok(outdated.iter().any(|package| package.name.replace('_', "-") == "yt-dlp"))
}

fn pip(folder: &Path, options: &Options, arguments: &[&str]) -> Command {
    let mut command = Command::new(executable(folder, "python"));
    command.args(["-I", "-u", "-m", "pip", "--disable-pip-version-check", "--no-input"]);
    command.args(arguments).args(options.pip_args.iter().map(|argument| argument.expose()));
    // A user's `user = true` is an error inside an environment.
    command.env("PIP_USER", "0");
    // pip speaks no SOCKS.
    if let Some(proxy) = options.proxy.as_ref().filter(|it| it.expose().starts_with("http")) {
        command.env("PIP_PROXY", proxy.expose());
    }
    command
}

/// Each is run, since Windows has a `python` that only opens its app store.
async fn find_python() -> Result<PathBuf> {
    let on_path = || {
        let all = ["python3", "python", "py"].into_iter().flat_map(which::which_all).flatten();
        Ok(all.collect::<Vec<_>>())
    };
    for python in blocking(on_path).await? {
        let mut check = Command::new(&python);
        check.args(["-I", "-c", &format!("import sys; sys.exit(sys.version_info < {OLDEST_PYTHON:?})")]);
        if run(check, |_| {}).await.is_ok() {
            return Ok(python);
        }
    }
    bail!("there is no Python {}.{} or later on PATH", OLDEST_PYTHON.0, OLDEST_PYTHON.1)
}
