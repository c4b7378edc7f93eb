//! `install` and `uninstall`.

use super::{Findings, bundled_wrapper, unusual_pipe};
use crate::compose::{Config, Setup};
use crate::logs::Logs;
use crate::pipe::{Call, action};
use anyhow::Context;
use meshdog_core::{Message, Result};
use meshdog_vrchat::install::{Installs, Tools, Undone, find};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

pub const NOT_FOUND: &str = "found no Tools folder with VRChat's yt-dlp.exe in it. \
    Log in to VRChat once, or name the folder with `meshdog install --tools-dir DIR`";

pub async fn install(
    setup: &Setup,
    tools_dir: Option<PathBuf>,
    wrapper: Option<PathBuf>,
    findings: &mut Findings,
) -> Result<()> {
    let config = &setup.config;
    let installs = Installs::new(&config.data_dir);
    let pipe = unusual_pipe(config);
    let pipe = pipe.as_deref().map(|it| it.to_str().context("pipe.path is not UTF-8")).transpose()?;
    let wrapper = wrapper.or_else(bundled_wrapper);
    let install = |tools: &Tools| {
        let wrapper = wrapper
            .as_deref()
            .context("there is no meshdog-ytdlp.exe beside this program; put it there, or name it with --wrapper");
        let installed = wrapper.and_then(|wrapper| installs.install(tools, wrapper, pipe));
        installed.with_context(|| format!("cannot install in {tools}"))?;
        Result::<_>::Ok(format!("the wrapper is in {tools}"))
    };

    if let Some(folder) = tools_dir {
        findings.ok("VRChat", install(&Tools::at(folder))?);
    } else {
        // Steam leaves empty folders behind when a game moves.
        let mut folders = every_folder(&installs)?;
        folders.retain(|tools| tools.program().exists() || installs.has_original(tools));
        if folders.is_empty() {
            findings.fail("VRChat", NOT_FOUND);
        }
        for tools in &folders {
            match install(tools) {
                Ok(done) => findings.ok("VRChat", done),
                Err(error) => findings.fail("VRChat", error),
            }
        }
    }
    let is_running = tell_watchdog(config).await;
    let _logs = Logs::quiet(config.log, None)?;
    for step in setup.registry.installers() {
        findings.extend(setup.run_step(step, is_running).await);
    }
    if is_running {
        findings.ok("watchdog", "it is running, and has been told");
    } else {
        findings.warn("watchdog", "start `meshdog`, and leave it running while you play");
    }
    Ok(())
}

pub async fn uninstall(config: &Config, tools_dir: Option<PathBuf>, findings: &mut Findings) -> Result<()> {
    let installs = Installs::new(&config.data_dir);
    let folders = match tools_dir.map(Tools::at) {
        Some(tools) => {
            let is_known = tools.path().is_dir() || installs.folders()?.contains(&tools);
            is_known.then_some(()).with_context(|| format!("there is no folder {tools}"))?;
            [tools].into()
        }
        None => every_folder(&installs)?,
    };
    if folders.is_empty() {
        findings.ok("VRChat", "the wrapper is not installed");
    }
    for tools in &folders {
        match installs.uninstall(tools) {
            Ok(Undone::Restored) => findings.ok("VRChat", format!("its own yt-dlp is back in {tools}")),
            Ok(Undone::Nothing) => findings.ok("VRChat", format!("the wrapper is not in {tools}")),
            Ok(Undone::Removed) => findings
                .warn("VRChat", format!("{tools} had no original to put back; VRChat writes one when you log in")),
            Err(error) => findings.fail("VRChat", format!("cannot uninstall from {tools}: {error:#}")),
        }
    }
    tell_watchdog(config).await;
    Ok(())
}

fn every_folder(installs: &Installs) -> Result<BTreeSet<Tools>> {
    Ok(&installs.folders()? | &find())
}

/// Returns whether one is running.
async fn tell_watchdog(config: &Config) -> bool {
    match Call::open(&config.pipe_path(), &Message::new(action::REFRESH)).await {
        Ok(Some(call)) => call.answer(Duration::from_secs(2)).await.is_ok_and(|line| line == "{}"),
        _ => false,
    }
}
