//! yt-dlp from PyPI, in a Python environment of its own.

use crate::managed::progress::Progress;
use crate::options::Options;
use crate::process::run;
use crate::program::executable;
use meshdog_core::anyhow::bail;
use meshdog_core::{Result, blocking};
use serde::Deserialize;
use std::path::{Path, PathBuf};
use tokio::process::Command;

const ESSENTIAL: &str = "yt-dlp[default,deno]";
/// As in the official builds: curl-cffi impersonates browsers, and secretstorage opens Chromium's cookies on Linux.
pub const COMPLETE: &str = if cfg!(any(windows, target_os = "macos")) {
    "yt-dlp[default,deno,curl-cffi]"
} else {
    "yt-dlp[default,deno,curl-cffi,secretstorage]"
};
/// The file in an environment that says what was installed there.
const INSTALLED: &str = "requirements.txt";
/// On an older Python, pip would settle for a yt-dlp too old to be of use.
const OLDEST_PYTHON: (u8, u8) = (3, 11);

/// Whether `folder` is a Python environment.
pub async fn made(folder: &Path) -> bool {
    tokio::fs::metadata(folder.join("pyvenv.cfg")).await.is_ok()
}

/// Whether `folder` is a Python environment without all the packages that an install has today.
pub async fn lacks_packages(folder: &Path) -> bool {
    made(folder).await && !tokio::fs::read_to_string(folder.join(INSTALLED)).await.is_ok_and(|it| it == COMPLETE)
}

pub async fn install(folder: &Path, options: &Options, progress: Progress) -> Result<()> {
    let mut venv = Command::new(find_python().await?);
    venv.args(["-I", "-m", "venv"]).arg(folder);
    let step = progress.step("Installing yt-dlp: making a Python environment (1 of 3)");
    run(venv, |_| {}).await?;
    drop(step);

    let add = async |requirement: &str, title: &str| {
        let step = progress.step(title);
        let command = pip(folder, options, &["install", "--progress-bar=off", requirement]);
        run(command, |line| step.set_message(line.to_owned())).await?;
        Result::<_>::Ok(tokio::fs::write(folder.join(INSTALLED), requirement).await?)
    };
    add(ESSENTIAL, "Installing yt-dlp: fetching it and deno (2 of 3)").await?;
    // These are compiled, so some systems have no build of them. The next update tries again.
    if let Err(error) = add(COMPLETE, "Installing yt-dlp: fetching its optional packages (3 of 3)").await {
        tracing::warn!("yt-dlp goes without its optional packages: {error:#}");
    }
    Ok(())
}

pub async fn is_outdated(folder: &Path, options: &Options) -> Result<bool> {
    #[derive(Deserialize)]
    struct Package {
        name: String,
    }
    if lacks_packages(folder).await {
        return Ok(true);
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
