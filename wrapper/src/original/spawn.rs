//! Starts the original so that it ends with the wrapper: a player that gives up kills the wrapper, and means both.
//!
//! A packed yt-dlp is a loader and its child, which does the work, so the child must end too.

use std::io;
use std::process::{Child, Command};

pub fn spawn(command: &mut Command) -> io::Result<Child> {
    #[cfg(target_os = "linux")]
    signal_on_exit(command);
    #[cfg(windows)]
    enter_job();
    command.spawn()
}

/// The loader passes SIGTERM on, which it could not do with SIGKILL.
#[cfg(target_os = "linux")]
fn signal_on_exit(command: &mut Command) {
    // SAFETY: the closure makes one system call, which is safe between fork and exec.
    unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM as libc::c_ulong);
            Ok(())
        });
    }
}

/// The wrapper itself enters the job, so every descendant is in it from its start. The job's handle is left open, for
/// Windows to close when this process ends.
#[cfg(windows)]
fn enter_job() {
    use windows_sys::Win32::System::JobObjects::*;
    use windows_sys::Win32::System::Threading::GetCurrentProcess;

    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
    // SAFETY: `limits` is of the class and size given. If the job cannot be made, the other two calls fail on the null
    // handle, and the original still runs.
    unsafe {
        let job = CreateJobObjectW(std::ptr::null(), std::ptr::null());
        SetInformationJobObject(
            job,
            JobObjectExtendedLimitInformation,
            (&raw const limits).cast(),
            size_of_val(&limits) as u32,
        );
        AssignProcessToJobObject(job, GetCurrentProcess());
    }
}
