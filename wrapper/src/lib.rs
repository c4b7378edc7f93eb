//! The stand-in for yt-dlp. It asks a meshdog watchdog for a playable URL or for yt-dlp's JSON, and in every other
//! case runs the original yt-dlp, so that playback is never worse than without it.
//!
//! It starts once for every video, so it has no async runtime and reads no config.

mod arguments;
mod call;
mod json_call;
mod mark;
mod original;
pub mod paths;
pub mod port;
mod question;
mod route;
pub mod vrchat;
mod watchdog;
mod ytdlp_settings;

pub use call::Call;
pub use json_call::JsonCall;
pub use mark::{LARGEST_STUB, is_wrapper};
pub use original::exit_like;
pub use route::Route;

use question::Question;
use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use watchdog::{Refusal, Reply};

/// The whole of `meshdog-ytdlp`.
// Inlined for the sake of the mark.
#[inline(always)]
pub fn main() -> ExitCode {
    mark::bear();
    run(std::env::args_os().skip(1).collect()).unwrap_or_else(|error| {
        say("ERROR", error);
        ExitCode::FAILURE
    })
}

#[doc(hidden)]
pub fn run(arguments: Vec<OsString>) -> io::Result<ExitCode> {
    original::refuse_nesting()?;
    let wrapper = std::env::current_exe()?;
    let ask = |question| watchdog::ask(Route::from_env(&wrapper.with_file_name("")), question);
    match Question::of(&wrapper, &arguments).and_then(ask) {
        Some(Reply::Output(line)) => {
            io::stdout().write_all((line + "\n").as_bytes())?;
            Ok(ExitCode::SUCCESS)
        }
        Some(Reply::Refused(refusal)) if refusal.is_block() => Err(io::Error::other(refusal.explanation())),
        Some(Reply::Refused(refusal)) => fall_back(&wrapper, &arguments, &refusal),
        None => original::hand_over(&wrapper, &arguments),
    }
}

/// Runs the original after a refusal. VRChat shows the user each `ERROR:` line, so the watchdog's advice is one only
/// if the video will not play.
fn fall_back(wrapper: &Path, arguments: &[OsString], refusal: &Refusal) -> io::Result<ExitCode> {
    let with_refusal = |error| io::Error::other(format!("{error} The watchdog said: {}", refusal.explanation()));
    let running = original::start(wrapper, arguments).map_err(with_refusal)?;
    refusal.report_fallback();
    let outcome = running.finish()?;
    let has_failed = !outcome.status.success();
    if let Some(advice) = refusal.advice().filter(|advice| !outcome.last_error.contains(advice)) {
        if has_failed {
            say("ERROR", advice);
        } else if !arguments.iter().any(|word| word == "--no-warnings") {
            say("WARNING", format_args!("the original yt-dlp was used: {advice}"));
        }
    }
    if has_failed {
        refusal.report_failure(outcome.status.code(), &outcome.last_error);
    }
    Ok(original::exit_like(outcome.status))
}

/// Writes to stderr in yt-dlp's form.
fn say(level: &str, text: impl Display) {
    let _ = io::stderr().write_all(format!("{level}: meshdog: {text}\n").as_bytes());
}
