//! The pipe as a Windows named pipe.

use crate::windows_security::{Rights, check};
use anyhow::{bail, ensure};
use meshdog_core::Result;
use meshdog_core::lines::StreamCaller;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tokio::net::windows::named_pipe::{ClientOptions, NamedPipeClient, NamedPipeServer, ServerOptions};
use tokio::time::{Instant, sleep};
use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_PIPE_BUSY, ERROR_SEM_TIMEOUT};
use windows_sys::Win32::System::Pipes::WaitNamedPipeW;

const NOT_A_PIPE: &str = r"on Windows, pipe.path has the form '\\.\pipe\NAME'";
const TAKEN: &str = "a watchdog or another video tool is already running there; stop it, or set pipe.path";
/// A pipe is busy from one caller's arrival until the watchdog makes the next instance.
const LONGEST_BUSY: Duration = Duration::from_secs(2);
const BUSY_RETRY: Duration = Duration::from_millis(5);

pub async fn connect(path: &Path) -> io::Result<NamedPipeClient> {
    if !meshdog_wrapper::paths::is_local_pipe(path) {
        return Err(io::Error::other(NOT_A_PIPE));
    }
    let began = Instant::now();
    loop {
        match ClientOptions::new().open(path) {
            Err(error) if is(&error, ERROR_PIPE_BUSY) && began.elapsed() < LONGEST_BUSY => {
                sleep(BUSY_RETRY).await;
            }
            opened => return opened,
        }
    }
}

pub struct Listener {
    /// There is always an instance, so the name is never free for another program to take.
    next: NamedPipeServer,
    path: PathBuf,
    rights: Rights,
}

impl Listener {
    pub fn bind(path: &Path) -> Result<Self> {
        ensure!(meshdog_wrapper::paths::is_local_pipe(path), NOT_A_PIPE);
        ensure!(!exists(path), TAKEN);
        // A wrapper in LocalLow runs at low integrity.
        let rights = Rights::of_owner()?.at_low_integrity();
        match create(path, &rights, true) {
            Err(error) if is(&error, ERROR_ACCESS_DENIED) || is(&error, ERROR_PIPE_BUSY) => {
                bail!(TAKEN)
            }
            first => Ok(Self { next: first?, path: path.into(), rights }),
        }
    }

    /// Dropping a caller closes its instance without disconnecting it, so it can still read what was written.
    pub async fn accept(&mut self) -> io::Result<StreamCaller<NamedPipeServer>> {
        let connected = self.next.connect().await;
        // An instance that failed is replaced too, or it would fail for ever.
        let instance = std::mem::replace(&mut self.next, create(&self.path, &self.rights, false)?);
        connected.map(|()| StreamCaller(instance))
    }
}

/// Windows refuses a second "first" instance by itself, with no race; Wine does not.
fn exists(path: &Path) -> bool {
    let name: Vec<u16> = path.as_os_str().encode_wide().chain([0]).collect();
    // SAFETY: `name` ends in a zero and outlives the call, which returns at once if there is no such pipe.
    check(unsafe { WaitNamedPipeW(name.as_ptr(), 1) }).err().is_none_or(|error| is(&error, ERROR_SEM_TIMEOUT))
}

fn create(path: &Path, rights: &Rights, is_first: bool) -> io::Result<NamedPipeServer> {
    let mut options = ServerOptions::new();
    options.first_pipe_instance(is_first).reject_remote_clients(true);
    // SAFETY: the attributes outlive the call, which copies them.
    rights.apply(|attributes| unsafe {
        options.create_with_security_attributes_raw(path, std::ptr::from_mut(attributes).cast())
    })
}

fn is(error: &io::Error, code: u32) -> bool {
    error.raw_os_error() == Some(code as i32)
}
