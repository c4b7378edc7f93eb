//! `token`: lets a new member use this config's node.

use super::output::print;
use crate::compose::NodeConfig;
use crate::compose::random_hex;
use anyhow::{Context, ensure};
use meshdog_core::config::{Secret, Settings};
use meshdog_core::session::node::{Grant, check_member_name};
use meshdog_core::{Endpoint, Result, files};
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

const TOKEN_BYTES: usize = 24;

#[derive(clap::Args)]
pub struct Args {
    /// What logs, limits and metrics will call the member
    name: String,
}

/// It reads the settings itself, since no config is valid while its file of tokens has yet to be made.
pub fn run(settings: Settings, args: Args) -> Result<()> {
    let name = args.name.trim();
    check_member_name(name)?;
    let token = random_hex::<TOKEN_BYTES>()?;
    let line = format!("{name} = {token}");
    let file = settings.secret_files("node.tokens").into_iter().next();
    let url = member_url(&settings.with_flag("node.tokens", [""; 0]).section("node")?)?;

    match file {
        Some(file) => {
            append(&file, name, &line).with_context(|| format!("cannot add a token to {}", file.display()))?;
            eprintln!("Added {name} to {}. A running node takes it at once.", file.display());
        }
        None => eprintln!("node.tokens names no file, so add this to that list yourself: \"{line}\""),
    }
    if url.is_local() {
        eprintln!("{url} works only on this machine. If members dial another URL, set node.public_url to it.");
    }
    eprintln!("Send {name} these lines, privately:\n");
    let url = toml::Value::from(url.url().as_str());
    print(format_args!(
        "# Put these in your config.toml, in place of any [upstream], urls and tokens there.\n\
         [upstream]\nurls = [{url}, \"embedded:\"]\ntokens = {{ {url} = \"{token}\" }}"
    ))
}

fn member_url(node: &NodeConfig) -> Result<Endpoint> {
    let url =
        node.member_url().context("set node.public_url to the URL that members dial, like wss://node.example/mesh")?;
    ensure!(
        url.is_local() || !matches!(url.scheme(), "ws" | "http" | "tcp"),
        "a watchdog sends no token to {url}, which is not encrypted; set node.public_url to a wss:// URL"
    );
    Ok(url.clone())
}

/// The file is added to and not replaced, so that it keeps its owner, who may be the node's own user.
fn append(path: &Path, name: &str, line: &str) -> Result<()> {
    if !path.exists() {
        return Ok(writeln!(files::create_private(path)?, "{line}")?);
    }
    let text = files::read_text(path)?;
    let secrets = [Secret::from(&*text)];
    let is_taken =
        Grant::all_in(&secrets)?.iter().flat_map(|it| it.member).any(|it| it.to_lowercase() == name.to_lowercase());
    ensure!(!is_taken, "{name} has one there already; delete that line first to replace it");
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let lead = if text.is_empty() || text.ends_with('\n') { "" } else { line_end };
    let added = format!("{lead}{line}{line_end}");
    let bytes = match fs::read(path)?[..] {
        [0xff, 0xfe, ..] => added.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [0xfe, 0xff, ..] => added.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => added.into_bytes(),
    };
    Ok(File::options().append(true).open(path)?.write_all(&bytes)?)
}
