//! Writing a recording.

use anyhow::{Context, anyhow};
use meshdog_core::Result;
use meshdog_core::monitor::recording::{Entry, Header};
use serde::Serialize;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

pub struct Recorder {
    file: File,
    path: PathBuf,
    is_whole: bool,
}

impl Recorder {
    /// Only a new file will do: an old one may be the only record of a rare fault, and may be open to others.
    pub fn create(path: &Path) -> Result<Self> {
        let shown = path.display();
        let file = create_for_owner(path).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => anyhow!("{shown} already exists; remove it, or record to another file"),
            _ => anyhow!("cannot create {shown}: {error}"),
        })?;
        eprintln!("Recording to {shown}, which only you can read. It will hold whole URLs and any secrets in frames.");
        let mut recorder = Self { file, path: path.into(), is_whole: true };
        recorder.write_line(&Header::default())?;
        Ok(recorder)
    }

    pub fn write(&mut self, entry: &Entry) -> Result<()> {
        if entry.payload.is_none() && std::mem::take(&mut self.is_whole) {
            eprintln!("Frames came too quickly, and some are missing from the recording.");
        }
        self.write_line(entry)
    }

    /// Unbuffered, since Ctrl-C is how a recording ends.
    fn write_line(&mut self, line: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(line)? + "\n";
        self.file.write_all(line.as_bytes()).with_context(|| format!("cannot write {}", self.path.display()))
    }
}

#[cfg(unix)]
fn create_for_owner(path: &Path) -> std::io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

#[cfg(windows)]
fn create_for_owner(path: &Path) -> std::io::Result<File> {
    use std::os::windows::ffi::OsStrExt;
    use std::os::windows::io::FromRawHandle;
    use std::ptr::null_mut;
    use windows_sys::Win32::Foundation::{GENERIC_WRITE, INVALID_HANDLE_VALUE};
    use windows_sys::Win32::Storage::FileSystem::{CREATE_NEW, CreateFileW, FILE_ATTRIBUTE_NORMAL, FILE_SHARE_READ};

    let name = Vec::from_iter(path.as_os_str().encode_wide().chain([0]));
    // SAFETY: the name ends in a zero, and a valid handle is ours.
    crate::windows_security::Rights::of_owner()?.apply(|security| unsafe {
        let name = name.as_ptr();
        match CreateFileW(name, GENERIC_WRITE, FILE_SHARE_READ, security, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, null_mut())
        {
            INVALID_HANDLE_VALUE => Err(std::io::Error::last_os_error()),
            handle => Ok(File::from_raw_handle(handle)),
        }
    })
}
