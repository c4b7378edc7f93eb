//! Runs the yt-dlp that the wrapper stands in for.

pub mod find;
mod spawn;

use find::{find, unusable};
use spawn::spawn;
use std::env;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};

/// Set for the original, so that a script or stub in its place cannot start a loop by calling the wrapper.
const NESTED: &str = "YTDLP_RUN_BY_MESHDOG";
const KEPT_STDERR_BYTES: usize = 4096;

pub fn refuse_nesting() -> io::Result<()> {
    match env::var_os(NESTED) {
        Some(path) => Err(unusable(Path::new(&path), "it runs the wrapper again")),
        None => Ok(()),
    }
}

/// Lets the original answer the call, on the wrapper's own standard streams.
pub fn hand_over(wrapper: &Path, arguments: &[OsString]) -> io::Result<ExitCode> {
    let original = find(wrapper)?;
    let mut command = command(&original, arguments);
    #[cfg(unix)]
    return Err(unusable(&original, std::os::unix::process::CommandExt::exec(&mut command)));
    #[cfg(windows)]
    Ok(exit_like(spawn(&mut command).map_err(|error| unusable(&original, error))?.wait()?))
}

/// The original at work, with its stderr passing through the wrapper.
pub struct Running(Child);

pub struct Outcome {
    pub status: ExitStatus,
    pub last_error: String,
}

pub fn start(wrapper: &Path, arguments: &[OsString]) -> io::Result<Running> {
    let original = find(wrapper)?;
    let started = spawn(command(&original, arguments).stderr(Stdio::piped()));
    started.map(Running).map_err(|error| unusable(&original, error))
}

impl Running {
    /// Leaves stderr at the start of a line.
    pub fn finish(mut self) -> io::Result<Outcome> {
        let mut tail = Vec::new();
        let mut chunk = [0; KEPT_STDERR_BYTES];
        if let Some(mut stderr) = self.0.stderr.take() {
            while let Ok(length @ 1..) = stderr.read(&mut chunk) {
                let _ = io::stderr().write_all(&chunk[..length]);
                tail.extend(&chunk[..length]);
                tail.drain(..tail.len().saturating_sub(KEPT_STDERR_BYTES));
            }
        }
        if tail.last().is_some_and(|&last| last != b'\n') {
            let _ = writeln!(io::stderr());
        }
        let tail = String::from_utf8_lossy(&tail);
        let error = tail.lines().rfind(|line| line.starts_with("ERROR:"));
        let last_error = error.or(tail.trim().lines().last()).unwrap_or_default().into();
        Ok(Outcome { status: self.0.wait()?, last_error })
    }
}

/// The exit code that stands for a child's `status`. It ends the process itself where an [`ExitCode`] is too
/// small, as Windows' codes have 32 bits.
pub fn exit_like(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return ExitCode::from(128 + signal as u8);
    }
    let code = status.code().unwrap_or(1);
    u8::try_from(code).map_or_else(|_| std::process::exit(code), ExitCode::from)
}

fn command(original: &Path, arguments: &[OsString]) -> Command {
    let mut command = Command::new(original);
    command.args(arguments).env(NESTED, original);
    // A managed yt-dlp has its JavaScript runtime beside it.
    let folder = original.with_file_name("");
    if folder.join("deno").with_extension(env::consts::EXE_EXTENSION).is_file()
        && let Ok(path) = env::join_paths(env::split_paths(&env::var_os("PATH").unwrap_or_default()).chain([folder]))
    {
        command.env("PATH", path);
    }
    // yt-dlp unpacks itself into TEMP, and at low integrity the usual one cannot be written.
    #[cfg(windows)]
    if crate::vrchat::is_its_ytdlp(&original.with_file_name("yt-dlp"))
        && let Some(temp) = crate::paths::local_low().map(|low| low.join("Temp"))
        && std::fs::create_dir_all(&temp).is_ok()
    {
        command.env("TEMP", &temp).env("TMP", &temp);
    }
    command
}
