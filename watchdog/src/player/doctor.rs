//! `doctor`: checks each link in the chain from a player to a node.

use super::findings::Findings;
use crate::commands::output::count;
use crate::compose::{NodeStack, Setup, WatchdogStack};
use crate::pipe::{NotRunning, fetch_report};
use crate::target::Target;
use anyhow::Context;
use futures_util::future::join_all;
use meshdog_core::session::node::Grant;
use meshdog_core::{Endpoint, Result, Role};
use std::collections::BTreeSet;
use std::path::Path;

pub async fn run(setup: Result<Setup>, source: &str, target: Target, findings: &mut Findings) {
    let (setup, role) = match compose(setup, target).await {
        Ok(composed) => composed,
        Err(error) => return findings.fail("config", format!("{error:#}. Mend that; the other checks need it")),
    };
    findings.ok("config", format!("valid, from {source}"));
    let is_running = check_pipe(&setup.config.pipe_of(role), role, findings).await;
    match role {
        Role::Watchdog => check_upstream(&setup, findings).await,
        Role::Node => check_members(&setup, is_running, findings).await,
    }
    for step in setup.registry.checks() {
        findings.extend(setup.run_step(step, role, is_running).await);
    }
}

async fn compose(setup: Result<Setup>, target: Target) -> Result<(Setup, Role)> {
    let setup = setup?;
    let role = target.role(&setup.config).await;
    match role {
        Role::Watchdog => drop(WatchdogStack::compose(&setup)?),
        Role::Node => drop(NodeStack::compose(&setup)?),
    }
    Ok((setup, role))
}

/// Returns whether the process is running.
async fn check_pipe(pipe: &Path, role: Role, findings: &mut Findings) -> bool {
    let report = fetch_report(pipe, role).await;
    match &report {
        Ok(_) => findings.ok("pipe", format!("a {role} answers on {}", pipe.display())),
        Err(error) if error.is::<NotRunning>() => findings.warn("pipe", error),
        Err(error) => findings.fail("pipe", format!("{error:#}. Stop the program that holds it, or set pipe.path")),
    }
    report.is_ok()
}

async fn check_upstream(setup: &Setup, findings: &mut Findings) {
    for outcome in join_all(setup.config.upstream.urls.iter().map(|url| reach(setup, url))).await {
        match outcome {
            Ok(text) => findings.ok("node", text),
            Err(error) => {
                findings.fail("node", format!("{error:#}. Start that node, or mend upstream.urls or upstream.tokens"))
            }
        }
    }
}

/// Dials the node as one of its members would, and so through any proxy in front of it.
async fn check_members(setup: &Setup, is_running: bool, findings: &mut Findings) {
    let node = &setup.config.node;
    let grants = Grant::all_in(&node.tokens).unwrap_or_default();
    let members = BTreeSet::from_iter(grants.iter().filter_map(|grant| grant.member));
    let nameless = grants.iter().filter(|grant| grant.member.is_none()).count() as u64;
    let named = count(members.len() as u64, "member has a token", "members have tokens");
    match nameless {
        _ if node.open_to_anyone => findings.warn("members", "anyone who can reach it may use it"),
        _ if node.tokens.is_empty() => findings.warn("members", "it has no tokens, so it serves only this machine"),
        _ if grants.is_empty() => return findings.warn("members", "nobody has a token; run `meshdog token NAME`"),
        0 => findings.ok("members", named),
        _ => findings
            .ok("members", format!("{named}, and {}", count(nameless, "token has no name", "tokens have no name"))),
    }

    let Some(url) = node.member_url() else {
        return findings.warn("node", "set node.public_url to the URL that members dial, and this check will try it");
    };
    if is_running {
        let mut as_member = Setup { config: setup.config.clone(), registry: setup.registry.clone() };
        as_member.config.upstream.tokens =
            grants.iter().take(1).map(|grant| (url.clone(), grant.token.into())).collect();
        match reach(&as_member, url).await {
            Ok(text) => findings.ok("node", text),
            Err(error) => {
                findings.fail("node", format!("{error:#}. Mend node.public_url, or the proxy, certificate or firewall"))
            }
        }
    }
}

async fn reach(setup: &Setup, url: &Endpoint) -> Result<String> {
    let link = setup.reach(url).await.with_context(|| format!("cannot reach {url}"))?;
    Ok(format!("{url} answers, with protocol v{} and {}", link.version, link.format))
}
