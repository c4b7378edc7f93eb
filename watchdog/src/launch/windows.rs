//! Running a game on Windows, where Steam's command is a launcher that may end as soon as the game has started.

use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::process::ExitStatus;
use std::ptr::{null, null_mut};
use std::time::Duration;
use tokio::process::Command;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_BREAKAWAY_OK, JOBOBJECT_BASIC_ACCOUNTING_INFORMATION,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicAccountingInformation, JobObjectExtendedLimitInformation,
    QueryInformationJobObject, SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

const POLL: Duration = Duration::from_millis(250);

/// Waits for every process that `game` starts, and returns the status of the first.
pub async fn run_to_end(game: &mut Command) -> io::Result<ExitStatus> {
    // The console sends Ctrl-C to the game itself, and it is for the game to decide.
    let _interrupts = tokio::signal::windows::ctrl_c();
    let job = Job::enter();
    let status = game.spawn()?.wait().await?;
    while job.as_ref().is_some_and(|job| job.processes() > 1) {
        tokio::time::sleep(POLL).await;
    }
    Ok(status)
}

/// Steam changes nothing here that matters.
pub fn leave_steam(_: &mut Command) {}

/// This process, and all that it starts from now on. It only counts them: closing it ends none.
struct Job(OwnedHandle);

impl Job {
    fn enter() -> Option<Self> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_BREAKAWAY_OK;
        // SAFETY: a new job's handle is ours or null, and `limits` is of the class and the size that are given.
        unsafe {
            let job = OwnedHandle::try_from(HandleOrNull::from_raw_handle(CreateJobObjectW(null(), null()))).ok()?;
            let size = size_of_val(&limits) as u32;
            SetInformationJobObject(
                job.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size,
            );
            (AssignProcessToJobObject(job.as_raw_handle(), GetCurrentProcess()) != 0).then_some(Self(job))
        }
    }

    /// Zero if Windows will not say.
    fn processes(&self) -> u32 {
        let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let size = size_of_val(&counts) as u32;
        let job = self.0.as_raw_handle();
        // SAFETY: `counts` is of the class and the size that are given.
        unsafe {
            QueryInformationJobObject(
                job,
                JobObjectBasicAccountingInformation,
                (&raw mut counts).cast(),
                size,
                null_mut(),
            )
        };
        counts.ActiveProcesses
    }
}
