//! `install` and `uninstall`.

use super::findings::Findings;
use crate::compose::{Config, Setup};
use crate::logs::Logs;
use crate::pipe::{Call, action};
use anyhow::Context;
use meshdog_core::doctor::{Finding, Severity};
use meshdog_core::{Message, Result, Role};
use meshdog_vrchat::install::{Game, Installs, NOT_FOUND, Tools, Undone, choose_wrapper, find};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How often a game that is starting is looked at, until it has fetched its yt-dlp.
const RETRY: Duration = Duration::from_secs(2);

pub async fn install(
    setup: &Setup,
    tools_dir: Option<PathBuf>,
    wrapper: Option<PathBuf>,
    findings: &mut Findings,
) -> Result<()> {
    let config = &setup.config;
    let installs = Installs::new(&config.data_dir);
    let kept_before = installs.kept().files();
    if let Some(tools) = tools_dir.map(Tools::at) {
        tools.check_named()?;
        findings.ok(tools.game().name(), wrap(config, &tools, wrapper.as_deref())?);
    } else {
        let folders = folders_in_use(&installs)?;
        if folders.is_empty() {
            findings.fail(Game::VrChat.name(), NOT_FOUND);
        }
        for tools in &folders {
            match wrap(config, tools, wrapper.as_deref()) {
                Ok(done) => findings.ok(tools.game().name(), done),
                Err(error) => findings.fail(tools.game().name(), error),
            }
        }
    }
    report_kept(&installs, &kept_before, findings);
    let is_running = tell_watchdog(config).await;
    findings.extend(run_installers(setup, is_running).await?);
    if is_running {
        findings.ok("watchdog", "it is running, and has been told");
    } else {
        findings.warn("watchdog", "leave `meshdog` running while you play");
    }
    Ok(())
}

/// Installs whatever is lacking for a `game` that is starting, and reports only that. At its first start the game has
/// no yt-dlp until the user has logged in, so this waits for one.
pub async fn install_beside(game: &str, setup: &Setup, findings: &Findings) -> Result<()> {
    let config = &setup.config;
    let installs = Installs::new(&config.data_dir);
    let wrap_all = async {
        let kept_before = installs.kept().files();
        let mut failures = BTreeSet::new();
        loop {
            let mut folders = folders_in_use(&installs)?;
            folders.retain(|tools| tools.game().name() == game);
            let mut is_done = !folders.is_empty();
            for tools in folders.iter().filter(|tools| !installs.is_current(tools, &config.pipe_path())) {
                let wrapped = wrap(config, tools, None);
                is_done &= wrapped.is_ok();
                match wrapped {
                    Ok(done) => {
                        findings.ok(game, done);
                        tell_watchdog(config).await;
                    }
                    Err(error) if failures.insert(format!("{error:#}")) => findings.warn(game, error),
                    Err(_) => {}
                }
            }
            if is_done {
                report_kept(&installs, &kept_before, findings);
                return Ok(());
            }
            tokio::time::sleep(RETRY).await;
        }
    };
    let run_installers = async {
        let problems = run_installers(setup, true).await?.into_iter().filter(|it| it.severity != Severity::Ok);
        problems.for_each(|problem| findings.warn(problem.topic, problem.text));
        Ok(())
    };
    let (wrapped, installed): (Result<()>, Result<()>) = tokio::join!(wrap_all, run_installers);
    wrapped.and(installed)
}

fn wrap(config: &Config, tools: &Tools, wrapper: Option<&Path>) -> Result<String> {
    let installed = choose_wrapper(tools, wrapper)
        .and_then(|wrapper| Installs::new(&config.data_dir).install(tools, &wrapper, Some(&config.pipe_path())));
    installed.with_context(|| format!("cannot install in {tools}"))?;
    Ok(format!("the wrapper is in {tools}"))
}

async fn run_installers(setup: &Setup, is_running: bool) -> Result<Vec<Finding>> {
    let _logs = Logs::quiet(setup.config.log, None)?;
    let mut findings = Vec::new();
    for step in setup.registry.installers() {
        findings.extend(setup.run_step(step, Role::Watchdog, is_running).await);
    }
    Ok(findings)
}

pub async fn uninstall(config: &Config, tools_dir: Option<PathBuf>, findings: &mut Findings) -> Result<()> {
    let installs = Installs::new(&config.data_dir);
    let folders = match tools_dir.map(Tools::at) {
        Some(tools) => {
            tools.check_named()?;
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

/// Steam leaves empty folders behind when a game moves.
pub fn folders_in_use(installs: &Installs) -> Result<BTreeSet<Tools>> {
    let mut folders = every_folder(installs)?;
    folders.retain(|tools| tools.program().exists() || installs.has_original(tools));
    Ok(folders)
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
