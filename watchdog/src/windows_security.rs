//! Who may open a pipe or a file on Windows.

use std::ffi::c_void;
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::null_mut;
use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, SECURITY_ATTRIBUTES, SECURITY_MAX_SID_SIZE, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

/// Rights to an object, in SDDL.
pub struct Rights(String);

impl Rights {
    /// Nothing is inherited, and only this user has any right.
    pub fn of_owner() -> io::Result<Self> {
        let user = current_user()?;
        Ok(Self(format!("O:{user}D:P(A;;FA;;;{user})")))
    }

    /// The same, for that user's low-integrity programs too.
    pub fn at_low_integrity(self) -> Self {
        Self(self.0 + "S:(ML;;NW;;;LW)")
    }

    /// Calls `create` with attributes that are valid until it returns.
    pub fn apply<T>(&self, create: impl FnOnce(&mut SECURITY_ATTRIBUTES) -> io::Result<T>) -> io::Result<T> {
        let text = Vec::from_iter(self.0.encode_utf16().chain([0]));
        let mut descriptor = Local(null_mut());
        // SAFETY: `text` ends in a zero, and `descriptor` frees what the call allocates.
        check(unsafe {
            ConvertStringSecurityDescriptorToSecurityDescriptorW(
                text.as_ptr(),
                SDDL_REVISION_1,
                &mut descriptor.0,
                null_mut(),
            )
        })?;
        create(&mut SECURITY_ATTRIBUTES {
            nLength: size_of::<SECURITY_ATTRIBUTES>() as u32,
            lpSecurityDescriptor: descriptor.0,
            bInheritHandle: 0,
        })
    }
}

/// The SID of the user that this process runs as.
fn current_user() -> io::Result<String> {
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

pub fn check(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
