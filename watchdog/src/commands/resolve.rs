//! `resolve`: one URL, through the running watchdog or else one composed for the call.

use super::output::print;
use crate::compose::Setup;
use crate::library::{PATIENCE, media_in, patient_request, resolve_alone};
use crate::logs::Logs;
use crate::logs::text::escaped;
use crate::pipe::Call;
use anyhow::Context;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use meshdog_core::fields::progress::{MESSAGE, PERCENT};
use meshdog_core::fields::request::WANTS_PROGRESS;
use meshdog_core::hosts::host_of;
use meshdog_core::video::fields::resolve::{MAX_HEIGHT, PLAYER, SELECTOR};
use meshdog_core::{Message, Result};
use std::io::Write;
use std::time::Duration;

/// The keys that say where the watchdog is, or concern only this command's console.
const OWN_KEYS: [&str; 3] = ["pipe.", "state_dir", "log."];

const EXAMPLES: &str = "\
Example:
  meshdog resolve --max-height 720 https://video.example/watch

For mpv, name the wrapper instead, which keeps titles, subtitles and separate tracks:
  mpv --script-opts-append=ytdl_hook-ytdl_path=meshdog-ytdlp https://video.example/watch";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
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

/// A running watchdog would not heed `assignments`, so with any the command resolves by itself.
pub async fn run(setup: Setup, args: Args, assignments: &[String]) -> Result<()> {
    let url = args.url.trim();
    let host =
        host_of(url).with_context(|| format!("`{url}` is not a URL; it should start with https:// or http://"))?;
    let request = patient_request(url)
        .and(WANTS_PROGRESS, &true)
        .and(PLAYER, &args.player)
        .and_some(MAX_HEIGHT, args.max_height.as_ref())
        .and_some(SELECTOR, args.format.as_deref());

    let spinner = ProgressBar::new_spinner()
        .with_style(ProgressStyle::with_template("{spinner} Resolving {prefix} ({elapsed})  {wide_msg:.dim}")?)
        .with_prefix(host.to_owned())
        .with_finish(ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    let running = match assignments.iter().all(|it| OWN_KEYS.iter().any(|key| it.trim_start().starts_with(key))) {
        true => Call::open(&setup.config.pipe_path(), &request).await?,
        false => None,
    };
    let show = |report: &Message| show_progress(&spinner, report);
    let answer = match running {
        Some(call) => call.answer_with_progress(PATIENCE, show).await?,
        None => {
            let _logs = Logs::quiet(setup.config.log, Some(spinner.clone()))?;
            resolve_alone(setup, request, show).await?
        }
    };
    spinner.finish_and_clear();

    if args.json {
        print(answer.as_json())?;
    }
    let media = media_in(&answer)?;
    if args.json { Ok(()) } else { print(media.url) }
}

/// Beside the spinner or, where there is no terminal to draw that on, as a line on stderr.
fn show_progress(spinner: &ProgressBar, report: &Message) {
    let percent = PERCENT.get(report).map(|percent| format!("{percent:.0}% ")).unwrap_or_default();
    let text = format!("{percent}{}", escaped(&MESSAGE.text(report)));
    match spinner.is_hidden() {
        true => drop(writeln!(std::io::stderr(), "{}", text.trim_end())),
        false => spinner.set_message(text),
    }
}
