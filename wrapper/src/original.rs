//! Runs the yt-dlp that the wrapper stands in for.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};
use std::{env, fs};

/// VRChat's yt-dlp is larger than this, and wrappers and other tools' stubs are not.
pub const LARGEST_STUB: u64 = 10 << 20;

/// Set for the original, so that a script or stub in its place cannot start a loop by calling the wrapper.
const NESTED: &str = "YTDLP_RUN_BY_MESHDOG";
const MEND: &str = "Delete yt-dlp.exe in that folder and restart VRChat, which writes a new one.";
const KEPT_STDERR_BYTES: usize = 4096;

/// Whether `program` is `meshdog-ytdlp`, of any version.
pub fn is_wrapper(program: &[u8]) -> bool {
    // Joined at run time, or every program that can recognise the mark would bear it.
    let mark = std::hint::black_box(["<meshdog-ytdlp: a wrapper,", "not the original>"]).join(" ");
    memchr::memmem::find(program, mark.as_bytes()).is_some()
}

pub fn refuse_nesting() -> io::Result<()> {
    match env::var_os(NESTED) {
        Some(path) => Err(unusable(Path::new(&path), "it runs the wrapper again")),
        None => Ok(()),
    }
}

/// Lets the original answer the call, on the wrapper's own standard streams.
pub fn hand_over(folder: &Path, arguments: &[OsString]) -> io::Result<ExitCode> {
    let mut command = command(folder, arguments)?;
    #[cfg(unix)]
    return Err(unusable(&path(folder), std::os::unix::process::CommandExt::exec(&mut command)));
    #[cfg(windows)]
    Ok(exit_like(spawn(folder, &mut command)?.wait()?))
}

/// The original at work, with its stderr passing through the wrapper.
pub struct Running(Child);

pub struct Outcome {
    pub status: ExitStatus,
    pub last_error: String,
}

/// If the original cannot be started, the error also gives the watchdog's `refusal`.
pub fn start(folder: &Path, arguments: &[OsString], refusal: Option<String>) -> io::Result<Running> {
    let started = command(folder, arguments).and_then(|mut command| spawn(folder, command.stderr(Stdio::piped())));
    started.map(Running).map_err(|error| match refusal {
        Some(refusal) => io::Error::other(format!("{error} The watchdog said: {refusal}")),
        None => error,
    })
}

impl Running {
    pub fn finish(mut self) -> io::Result<Outcome> {
        let (mut tail, mut chunk) = (Vec::new(), [0; KEPT_STDERR_BYTES]);
        if let Some(mut stderr) = self.0.stderr.take() {
            while let Ok(length @ 1..) = stderr.read(&mut chunk) {
                let _ = io::stderr().write_all(&chunk[..length]);
                tail.extend(&chunk[..length]);
                tail.drain(..tail.len().saturating_sub(KEPT_STDERR_BYTES));
            }
        }
        let tail = String::from_utf8_lossy(&tail);
        let error = tail.lines().rfind(|line| line.starts_with("ERROR:"));
        let last_error = error.or(tail.trim().lines().last()).unwrap_or_default().into();
        Ok(Outcome { status: self.0.wait()?, last_error })
    }
}

/// Ends the process itself where an [`ExitCode`] is too small, as Windows' codes have 32 bits.
pub fn exit_like(status: ExitStatus) -> ExitCode {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return ExitCode::from(128 + signal as u8);
    }
    let code = status.code().unwrap_or(1);
    u8::try_from(code).map_or_else(|_| std::process::exit(code), ExitCode::from)
}

fn path(folder: &Path) -> PathBuf {
    folder.join("yt-dlp-og").with_extension(env::consts::EXE_EXTENSION)
}

fn command(folder: &Path, arguments: &[OsString]) -> io::Result<Command> {
    let path = path(folder);
    let size = fs::metadata(&path).map_err(|error| unusable(&path, error))?.len();
    if size <= LARGEST_STUB && fs::read(&path).is_ok_and(|program| is_wrapper(&program)) {
        return Err(unusable(&path, "it is a copy of the wrapper"));
    }
    let mut command = Command::new(&path);
    command.args(arguments).env(NESTED, &path);
    // yt-dlp unpacks itself into TEMP, and at low integrity the usual one cannot be written.
    #[cfg(windows)]
    if let Some(temp) = crate::paths::local_low().map(|low| low.join("Temp"))
        && fs::create_dir_all(&temp).is_ok()
    {
        command.env("TEMP", &temp).env("TMP", &temp);
    }
    Ok(command)
}

/// A player that gives up kills the wrapper, and means the original.
fn spawn(folder: &Path, command: &mut Command) -> io::Result<Child> {
    #[cfg(target_os = "linux")]
    // SAFETY: the closure makes one system call, which is safe between fork and exec.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            Ok(())
        });
    }
    let child = command.spawn().map_err(|error| unusable(&path(folder), error))?;
    #[cfg(windows)]
    end_with_this_process(&child);
    Ok(child)
}

/// The job's handle is left open, for Windows to close when this process ends.
#[cfg(windows)]
fn end_with_this_process(child: &Child) {
    use std::os::windows::io::AsRawHandle;
    use windows_sys::Win32::System::JobObjects::*;

    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK;
    // SAFETY: `limits` is of the class and size given, and `child` owns its handle. If the job cannot be made,
    // the other two calls fail on the null handle, and the original still runs.
    unsafe {
        let job = CreateJobObjectW(std::ptr::null(), std::ptr::null());
        SetInformationJobObject(
            job,
            JobObjectExtendedLimitInformation,
            (&raw const limits).cast(),
            size_of_val(&limits) as u32,
        );
        AssignProcessToJobObject(job, child.as_raw_handle());
    }
}

fn unusable(path: &Path, why: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("cannot run the original yt-dlp, {}: {why}. {MEND}", path.display()))
}
