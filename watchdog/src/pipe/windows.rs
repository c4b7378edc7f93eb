//! The pipe as a Windows named pipe.

use anyhow::{bail, ensure};
use meshdog_core::Result;
use meshdog_core::lines::StreamCaller;
use std::ffi::c_void;
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::time::Duration;
use tokio::net::windows::named_pipe::{ClientOptions, NamedPipeClient, NamedPipeServer, ServerOptions};
use tokio::time::{Instant, sleep};
use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_PIPE_BUSY, ERROR_SEM_TIMEOUT, LocalFree};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, SECURITY_ATTRIBUTES, SECURITY_MAX_SID_SIZE, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::System::Pipes::WaitNamedPipeW;
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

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
    security: Vec<u16>,
}

impl Listener {
    pub fn bind(path: &Path) -> Result<Self> {
        ensure!(meshdog_wrapper::paths::is_local_pipe(path), NOT_A_PIPE);
        ensure!(!exists(path), TAKEN);
        // Only this user may open it, but at low integrity too, which is how a wrapper in LocalLow runs.
        let user = current_user()?;
        let security = format!("O:{user}D:P(A;;FA;;;{user})S:(ML;;NW;;;LW)\0");
        let security: Vec<_> = security.encode_utf16().collect();
        match create(path, &security, true) {
            Err(error) if is(&error, ERROR_ACCESS_DENIED) || is(&error, ERROR_PIPE_BUSY) => {
                bail!(TAKEN)
            }
            first => Ok(Self { next: first?, path: path.into(), security }),
        }
    }

    /// Dropping a caller closes its instance without disconnecting it, so it can still read what was written.
    pub async fn accept(&mut self) -> io::Result<StreamCaller<NamedPipeServer>> {
        let connected = self.next.connect().await;
        // An instance that failed is replaced too, or it would fail for ever.
        let instance = std::mem::replace(&mut self.next, create(&self.path, &self.security, false)?);
        connected.map(|()| StreamCaller(instance))
    }
}

/// Windows refuses a second "first" instance by itself, with no race; Wine does not.
fn exists(path: &Path) -> bool {
    let name: Vec<u16> = path.as_os_str().encode_wide().chain([0]).collect();
    // SAFETY: `name` ends in a zero and outlives the call, which returns at once if there is no such pipe.
    check(unsafe { WaitNamedPipeW(name.as_ptr(), 1) }).err().is_none_or(|error| is(&error, ERROR_SEM_TIMEOUT))
}

/// `security` is SDDL, with a closing zero.
fn create(path: &Path, security: &[u16], is_first: bool) -> io::Result<NamedPipeServer> {
    let mut descriptor = Local(null_mut());
    // SAFETY: `security` ends in a zero, and `descriptor` frees what the call allocates.
    check(unsafe {
        ConvertStringSecurityDescriptorToSecurityDescriptorW(
            security.as_ptr(),
            SDDL_REVISION_1,
            &mut descriptor.0,
            null_mut(),
        )
    })?;
    let mut attributes = SECURITY_ATTRIBUTES {
        nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
        lpSecurityDescriptor: descriptor.0,
        bInheritHandle: 0,
    };
    let mut options = ServerOptions::new();
    options.first_pipe_instance(is_first).reject_remote_clients(true);
    // SAFETY: `attributes` and its descriptor outlive the call, which copies them.
    unsafe { options.create_with_security_attributes_raw(path, (&raw mut attributes).cast()) }
}

/// The SID of the user that this process runs as.
pub fn current_user() -> io::Result<String> {
    #[repr(C)]
    struct UserAndSid(TOKEN_USER, [u8; SECURITY_MAX_SID_SIZE as usize]);

    let mut user = UserAndSid(TOKEN_USER::default(), [0; _]);
    let mut token = null_mut();
    let mut written = 0;
    let mut text = null_mut();
    // SAFETY: each result is used only once its call has succeeded. `user` has room for the longest SID, which
    // its first field then points to, and `text` ends in a zero.
    unsafe {
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let token = OwnedHandle::from_raw_handle(token);
        let buffer = (&raw mut user).cast();
        let size = size_of::<UserAndSid>() as u32;
        check(GetTokenInformation(token.as_raw_handle(), TokenUser, buffer, size, &mut written))?;
        check(ConvertSidToStringSidW(user.0.User.Sid, &mut text))?;
        let _freed = Local(text.cast());
        let units: Vec<_> = (0..).map(|at| *text.add(at)).take_while(|&unit| unit != 0).collect();
        Ok(String::from_utf16_lossy(&units))
    }
}

/// Memory that Windows allocated for us.
struct Local(*mut c_void);

impl Drop for Local {
    fn drop(&mut self) {
        // SAFETY: it is null, or from a function whose result `LocalFree` is documented to free.
        unsafe { LocalFree(self.0) };
    }
}

fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn is(error: &io::Error, code: u32) -> bool {
    error.raw_os_error() == Some(code as i32)
}
