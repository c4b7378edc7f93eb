//! The stand-in for yt-dlp. It asks a meshdog watchdog for a playable URL, and in every other case runs the
//! original yt-dlp, so that playback is never worse than without it.
//!
//! It starts once for every video, so it has no async runtime and reads no config.

mod call;
mod original;
pub mod paths;
pub mod port;
mod route;
mod watchdog;

pub use call::Call;
pub use original::{LARGEST_STUB, is_wrapper};
pub use route::Route;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;
use watchdog::Reply;

/// Some sites take 25 s to resolve.
const PATIENCE: Duration = Duration::from_secs(28);

/// The whole of `meshdog-ytdlp`.
// Inlined, so that the mark that `is_wrapper` looks for is in no program but the one that calls this.
#[inline(always)]
pub fn main() -> ExitCode {
    std::hint::black_box("<meshdog-ytdlp: a wrapper, not the original>");
    run(std::env::args_os().skip(1).collect()).unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "ERROR: meshdog: {error}");
        ExitCode::FAILURE
    })
}

#[doc(hidden)]
pub fn run(arguments: Vec<OsString>) -> io::Result<ExitCode> {
    original::refuse_nesting()?;
    let folder = std::env::current_exe()?.with_file_name("");
    let Some(call) = Call::parse(&arguments) else {
        return original::hand_over(&folder, &arguments);
    };
    match watchdog::ask(Route::from_env(&folder), &call, PATIENCE) {
        Some(Reply::Playable(url)) => {
            io::stdout().write_all((url + "\n").as_bytes())?;
            Ok(ExitCode::SUCCESS)
        }
        Some(Reply::Refused(refusal)) => {
            let running = original::start(&folder, &arguments, refusal.explanation())?;
            refusal.report_fallback();
            let outcome = running.finish()?;
            if !outcome.status.success() {
                refusal.report_failure(outcome.status.code(), &outcome.last_error);
            }
            Ok(original::exit_like(outcome.status))
        }
        None => original::hand_over(&folder, &arguments),
    }
}
