//! The plugin's part in `meshdog doctor`.

use crate::install::find::{NOT_FOUND, find};
use crate::install::program::Program;
use crate::install::record::Installs;
use crate::install::tools::{Game, Tools};
use crate::install::wrapper::knows_pipe;
use crate::offer::MissedOffer;
use meshdog_core::anyhow::{bail, ensure};
use meshdog_core::doctor::{Finding, Inspection};
use meshdog_core::{Result, Role, blocking};
use meshdog_wrapper::port::Port;

pub async fn check(inspection: Inspection) -> Vec<Finding> {
    if inspection.context.role == Role::Node {
        return Vec::new();
    }
    let findings = blocking(move || check_all(&inspection)).await;
    findings.unwrap_or_else(|error| vec![Finding::failure(Game::VrChat.name(), error)])
}

fn check_all(inspection: &Inspection) -> Result<Vec<Finding>> {
    let vrchat = Game::VrChat.name();
    let installs = Installs::new(&inspection.context.data_dir);
    let installed = installs.folders()?;
    let away = installs.away()?;
    let mut findings = Vec::new();
    for tools in (&(&find() | &away) - &installed).iter().filter(|tools| tools.program().exists()) {
        let text = match away.contains(tools) {
            true => format!("{tools} was away at the last `meshdog uninstall`, and is back. Run that again"),
            false => format!("{tools} is not installed. Run `meshdog install`"),
        };
        findings.push(Finding::note(tools.game().name(), text));
    }
    findings.extend(installed.iter().flat_map(|tools| check_install(&installs, tools, inspection)));
    if findings.is_empty() {
        findings.push(Finding::note(vrchat, NOT_FOUND));
    }
    if !installed.is_empty() && !inspection.is_in_use {
        let text = "nothing keeps the wrapper in place. Add \"vrchat\" to `companions` in the config";
        findings.push(Finding::failure(vrchat, text));
    }
    findings.extend(MissedOffer::load(&inspection.context.state_dir).map(|offer| Finding::note(vrchat, offer)));
    let kept = installs.kept();
    if let bytes @ 1.. = kept.files().iter().flat_map(|file| file.metadata()).map(|file| file.len()).sum::<u64>() {
        let size = bytes.div_ceil(1 << 20);
        let text = format!("{} holds {size} MiB of displaced programs, which you may delete", kept.path().display());
        findings.push(Finding::note(vrchat, text));
    }
    Ok(findings)
}

fn check_install(installs: &Installs, tools: &Tools, inspection: &Inspection) -> Vec<Finding> {
    let game = tools.game().name();
    if let Err(error) = ensure_it_works(installs, tools, inspection) {
        return vec![Finding::failure(game, format!("{tools}: {error:#}"))];
    }
    let mut findings = vec![Finding::ok(game, format!("the wrapper is in {tools}"))];
    if installs.is_outdated(tools) {
        findings.push(Finding::note(game, "the wrapper is not this version's. Run `meshdog install`"));
    }
    if installs.is_pinned(tools) {
        let text = format!("{} is read-only, so the game's updates do not replace it", tools.backup().display());
        findings.push(Finding::note(game, text));
    }
    findings
}

fn ensure_it_works(installs: &Installs, tools: &Tools, inspection: &Inspection) -> Result<()> {
    let game = tools.game().name();
    ensure!(tools.path().is_dir(), "the folder is not there. Bring it back, or run `meshdog uninstall`");
    match installs.identify(tools)? {
        Program::Wrapper => {}
        Program::Original => bail!("{game} has put its own yt-dlp back. Start `meshdog`, or run `meshdog install`"),
        Program::Missing => bail!("its yt-dlp is missing. Run `meshdog install`"),
        Program::Other => {
            bail!("its yt-dlp is another tool's, or half downloaded. Remove that tool, and run `meshdog install`")
        }
    }
    ensure!(
        installs.has_backup(tools)?,
        "the original yt-dlp is missing. Run `meshdog uninstall`, log in to {game}, and run `meshdog install`"
    );
    ensure!(installs.spare(tools).is_file(), "the spare wrapper is missing. Run `meshdog install`");
    ensure!(knows_pipe(tools, &inspection.pipe), "the wrapper was installed for another pipe. Run `meshdog install`");
    if cfg!(unix) && inspection.is_running {
        ensure!(
            Port::published_in(tools.path()).is_some_and(|port| port.connect().is_ok()),
            "the wrapper cannot reach the watchdog from inside the game. Restart `meshdog`"
        );
    }
    Ok(())
}
