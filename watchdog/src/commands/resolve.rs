//! `resolve`: one URL, through the running watchdog or else one composed for the call.

use super::output::print;
use crate::compose::{Setup, WatchdogStack};
use crate::logs::Logs;
use crate::pipe::Call;
use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use meshdog_core::hosts::host_of;
use meshdog_core::protocol::{VERSION, action};
use meshdog_core::{Message, Request, Result};
use std::time::Duration;

/// A first call may have to wait for yt-dlp to be installed, so it gets the longest deadline that there is.
const PATIENCE: Duration = Request::LONGEST_WAIT.saturating_add(Duration::from_secs(1));

#[derive(clap::Args)]
#[command(after_help = "Example:\n  mpv \"$(meshdog resolve --max-height 720 https://video.example/watch)\"")]
pub struct Args {
    /// The page or stream
    url: String,
    /// The player to choose a stream for
    #[arg(long, default_value = "avpro", value_parser = ["avpro", "unity"])]
    player: String,
    /// The tallest picture to accept
    #[arg(long, value_name = "PIXELS")]
    max_height: Option<u32>,
    /// A yt-dlp format selector
    #[arg(long, short, value_name = "SELECTOR")]
    format: Option<String>,
    /// Print the whole answer, as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(setup: &Setup, args: Args) -> Result<()> {
    let url = args.url.trim();
    let host =
        host_of(url).with_context(|| format!("`{url}` is not a URL; it should start with https:// or http://"))?;
    let request = Message::new(action::RESOLVE)
        .with_str("id", "resolve")
        .with_str("url", url)
        .with("player", args.player)
        .with("maxHeight", args.max_height)
        .with("protocol_version", VERSION)
        .with("vrchat_format_arg", args.format)
        .with("wrapper_deadline_ms", PATIENCE.as_millis());

    let spinner = ProgressBar::new_spinner()
        .with_style(ProgressStyle::with_template("{spinner} Resolving {prefix} ({elapsed})  {wide_msg:.dim}")?)
        .with_prefix(host.to_owned())
        .with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    let answer = match Call::open(&setup.config.pipe_path(), &request).await? {
        Some(call) => Message::parse(call.answer(PATIENCE).await?)?,
        None => resolve_alone(setup, &request, &spinner).await?,
    };
    spinner.finish_and_clear();

    let text = |field| answer.str(field).unwrap_or_default();
    let is_resolved = answer.action() == action::RESOLVED;
    if args.json || is_resolved {
        print(if args.json { answer.as_json().into() } else { text("url") })?;
    }
    let why = answer.str("public_message").map(|why| format!(": {why}")).unwrap_or_default();
    ensure!(is_resolved, "{}{why}", text("reason"));
    Ok(())
}

async fn resolve_alone(setup: &Setup, request: &Message, spinner: &ProgressBar) -> Result<Message> {
    let _logs = Logs::quiet(setup.config.log, Some(spinner.clone()))?;
    let (running, dispatcher) = WatchdogStack::compose(setup)?.alone().start().await?;
    let answer = dispatcher.answer(Message::parse(request.as_json())).await;
    running.stop().await;
    answer.context("the request got no answer")
}
