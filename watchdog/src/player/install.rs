//! `install` and `uninstall`.

use super::findings::Findings;
use crate::compose::{Config, Setup};
use crate::logs::Logs;
use crate::pipe::{Call, action};
use anyhow::Context;
use meshdog_core::{Message, Result};
use meshdog_vrchat::install::{Game, Installs, NOT_FOUND, Tools, Undone, choose_wrapper, find};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

pub async fn install(
    setup: &Setup,
    tools_dir: Option<PathBuf>,
    wrapper: Option<PathBuf>,
    findings: &mut Findings,
) -> Result<()> {
    let config = &setup.config;
    let installs = Installs::new(&config.data_dir);
    let kept_before = installs.kept().files();
    let install = |tools: &Tools| {
        let installed = choose_wrapper(tools, wrapper.as_deref())
            .and_then(|wrapper| installs.install(tools, &wrapper, Some(&config.pipe_path())));
        installed.with_context(|| format!("cannot install in {tools}"))?;
        Result::<_>::Ok(format!("the wrapper is in {tools}"))
    };

    if let Some(tools) = tools_dir.map(Tools::at) {
        findings.ok(tools.game().name(), install(&tools)?);
    } else {
        // Steam leaves empty folders behind when a game moves.
        let mut folders = every_folder(&installs)?;
        folders.retain(|tools| tools.program().exists() || installs.has_original(tools));
        if folders.is_empty() {
            findings.fail(Game::VrChat.name(), NOT_FOUND);
        }
        for tools in &folders {
            match install(tools) {
                Ok(done) => findings.ok(tools.game().name(), done),
                Err(error) => findings.fail(tools.game().name(), error),
            }
        }
    }
    report_kept(&installs, &kept_before, findings);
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
            let is_known = tools.path().is_dir() || every_folder(&installs)?.contains(&tools);
            is_known.then_some(()).with_context(|| format!("there is no folder {tools}"))?;
            [tools].into()
        }
        None => every_folder(&installs)?,
    };
    if folders.is_empty() {
        findings.ok(Game::VrChat.name(), "the wrapper is not installed");
    }
    let kept_before = installs.kept().files();
    for tools in &folders {
        let game = tools.game().name();
        match installs.uninstall(tools) {
            Ok(Undone::Restored) => findings.ok(game, format!("its own yt-dlp is back in {tools}")),
            Ok(Undone::Nothing) => findings.ok(game, format!("the wrapper is not in {tools}")),
            Ok(Undone::Removed) => {
                findings.warn(game, format!("{tools} had no original to put back; {}", replacement(tools.game())));
            }
            Ok(Undone::Away) => {
                findings
                    .warn(game, format!("{tools} is not there now. If it comes back, run `meshdog uninstall` again"));
            }
            Err(error) => findings.fail(game, format!("cannot uninstall from {tools}: {error:#}")),
        }
    }
    report_kept(&installs, &kept_before, findings);
    tell_watchdog(config).await;
    Ok(())
}

fn every_folder(installs: &Installs) -> Result<BTreeSet<Tools>> {
    Ok([installs.folders()?, installs.away()?, find()].into_iter().flatten().collect())
}

fn replacement(game: Game) -> &'static str {
    match game {
        Game::VrChat => "VRChat writes one when you log in",
        Game::Resonite => "have Steam verify the game's files",
    }
}

fn report_kept(installs: &Installs, before: &BTreeSet<PathBuf>, findings: &Findings) {
    for copy in installs.kept().files().difference(before) {
        findings.warn("kept", format!("a program that was in the way is now {}", copy.display()));
    }
}

/// Returns whether one is running.
async fn tell_watchdog(config: &Config) -> bool {
    match Call::open(&config.pipe_path(), &Message::new(action::REFRESH)).await {
        Ok(Some(call)) => call.answer(Duration::from_secs(2)).await.is_ok_and(|line| line == "{}"),
        _ => false,
    }
}
