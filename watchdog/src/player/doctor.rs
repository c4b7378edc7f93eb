//! `doctor`: checks each link in the chain from VRChat to a node.

use super::install::NOT_FOUND;
use super::{Findings, bundled_wrapper, unusual_pipe};
use crate::compose::{Config, Setup};
use crate::pipe::{Call, action};
use anyhow::{Context, bail, ensure};
use futures_util::future::join_all;
use meshdog_core::monitor::Status;
use meshdog_core::{Endpoint, Message, Result};
use meshdog_vrchat::install::{Installs, Program, Tools, find, same_bytes};
use meshdog_wrapper::{Route, port::Port};
use std::path::Path;
use std::time::Duration;

pub async fn run(setup: Result<Setup>, findings: &mut Findings) {
    let setup = match setup.and_then(|setup| setup.check_watchdog().map(|()| setup)) {
        Ok(setup) => setup,
        Err(error) => {
            return findings.fail("config", format!("{error:#}. Mend that; the other checks need it"));
        }
    };
    findings.ok("config", "valid");
    let is_running = check_pipe(&setup.config.pipe_path(), findings).await;
    let urls = &setup.config.upstream.urls;
    for outcome in join_all(urls.iter().map(|url| check_node(&setup, url))).await {
        match outcome {
            Ok(text) => findings.ok("node", text),
            Err(error) => {
                findings.fail("node", format!("{error:#}. Start that node, or mend upstream.urls or upstream.tokens"))
            }
        }
    }
    for step in setup.registry.checks() {
        findings.extend(setup.run_step(step, is_running).await);
    }
    if let Err(error) = check_installs(&setup.config, is_running, findings) {
        findings.fail("VRChat", error);
    }
}

/// Returns whether a watchdog is running.
async fn check_pipe(pipe: &Path, findings: &mut Findings) -> bool {
    let status = async {
        let Some(call) = Call::open(pipe, &Message::new(action::STATUS)).await? else {
            return Ok(None);
        };
        let answer = call.answer(Duration::from_secs(5)).await?;
        serde_json::from_str::<Status>(&answer).map(Some).ok().context("it is not this meshdog's")
    };
    let (status, pipe) = (status.await, pipe.display());
    match &status {
        Ok(Some(_)) => findings.ok("pipe", format!("a watchdog answers on {pipe}")),
        Ok(None) => findings.warn("pipe", format!("no watchdog is running on {pipe}. Start `meshdog`")),
        Err(error) => {
            findings.fail("pipe", format!("{pipe}: {error:#}. Stop the program that holds it, or set pipe.path"))
        }
    }
    matches!(status, Ok(Some(_)))
}

async fn check_node(setup: &Setup, url: &Endpoint) -> Result<String> {
    let link = setup.reach(url).await.with_context(|| format!("cannot reach {url}"))?;
    Ok(format!("{url} answers, with protocol v{} and {}", link.version, link.format))
}

fn check_installs(config: &Config, is_running: bool, findings: &mut Findings) -> Result<()> {
    let installs = Installs::new(&config.data_dir);
    let installed = installs.folders()?;
    let others: Vec<_> = (&find() - &installed).into_iter().filter(|it| it.program().exists()).collect();
    for tools in &others {
        findings.warn("VRChat", format!("{tools} is not installed. Run `meshdog install`"));
    }
    if installed.is_empty() {
        if others.is_empty() {
            findings.warn("VRChat", NOT_FOUND);
        }
        return Ok(());
    }
    for tools in &installed {
        match check_install(&installs, tools, config, is_running) {
            Ok(()) => findings.ok("VRChat", format!("the wrapper is in {tools}")),
            Err(error) => findings.fail("VRChat", format!("{tools}: {error:#}")),
        }
    }
    ensure!(
        config.companions.contains(&"vrchat".into()),
        "nothing keeps the wrapper in place. Add \"vrchat\" to `companions` in the config"
    );
    ensure!(installs.wrapper().is_file(), "the spare wrapper is missing. Run `meshdog install`");
    let bundled = bundled_wrapper().filter(|path| path.extension().is_some());
    if bundled.is_some_and(|bundled| !same_bytes(&bundled, &installs.wrapper())) {
        findings.warn("VRChat", "the wrapper is not this version's. Run `meshdog install`");
    }
    Ok(())
}

fn check_install(installs: &Installs, tools: &Tools, config: &Config, is_running: bool) -> Result<()> {
    ensure!(tools.path().is_dir(), "the folder is gone. Run `meshdog uninstall`, then `meshdog install`");
    match installs.identify(&tools.program())? {
        Program::Wrapper => {}
        Program::Original => bail!("VRChat has put its own yt-dlp.exe back. Start `meshdog`, or run `meshdog install`"),
        Program::Missing => bail!("yt-dlp.exe is missing. Run `meshdog install`"),
        Program::Other => {
            bail!("yt-dlp.exe is another tool's, or half downloaded. Remove that tool, and run `meshdog install`")
        }
    }
    ensure!(
        installs.identify(&tools.backup())? == Program::Original,
        "the original yt-dlp is missing. Run `meshdog uninstall`, log in to VRChat, and run `meshdog install`"
    );
    ensure!(
        Route::noted_pipe(tools.path()) == unusual_pipe(config),
        "the wrapper was installed for another pipe. Run `meshdog install`"
    );
    if cfg!(unix) && is_running {
        ensure!(
            Port::published_in(tools.path()).is_some_and(|port| port.connect().is_ok()),
            "the wrapper cannot reach the watchdog from Proton. Restart `meshdog`"
        );
    }
    Ok(())
}
