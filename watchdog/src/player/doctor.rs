//! `doctor`: checks each link in the chain from a player to a node.

use super::findings::Findings;
use crate::compose::Setup;
use crate::pipe::{Call, action};
use anyhow::Context;
use futures_util::future::join_all;
use meshdog_core::monitor::Status;
use meshdog_core::{Endpoint, Message, Result};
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
    let status = status.await;
    let pipe = pipe.display();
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
