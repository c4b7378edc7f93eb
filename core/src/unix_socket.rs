//! Unix sockets that only their owner can open.

use anyhow::{Context, Result, ensure};
use std::fs::{self, DirBuilder, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use tokio::net::{UnixListener, UnixSocket};

const BACKLOG: u32 = 4096;

/// Another process listens on the path.
#[derive(Debug, thiserror::Error)]
#[error("another process is listening there; stop it, or choose another path")]
pub struct InUse;

/// Removes the socket's file when it is dropped.
pub struct SocketFile {
    path: PathBuf,
    inode: u64,
}

/// Listens on `path`, in place of any socket that a killed process left there. This blocks.
pub fn bind(path: &Path) -> Result<(UnixListener, SocketFile)> {
    if let Some(folder) = path.parent() {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    }
    if let Ok(existing) = fs::symlink_metadata(path) {
        ensure!(existing.file_type().is_socket(), "a file that is not a socket is there; move it");
        match UnixStream::connect(path) {
            Ok(_) => return Err(InUse.into()),
            Err(error) if error.kind() != ErrorKind::ConnectionRefused => return Err(error.into()),
            Err(_) => fs::remove_file(path).context("cannot remove the stale socket")?,
        }
    }
    let socket = UnixSocket::new_stream()?;
    socket.bind(path)?;
    // Nobody can connect before `listen`, so the socket is never open to others.
    fs::set_permissions(path, Permissions::from_mode(0o600))?;
    Ok((socket.listen(BACKLOG)?, SocketFile { path: path.into(), inode: fs::metadata(path)?.ino() }))
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        // A successor may have taken the path.
        if self.path.symlink_metadata().is_ok_and(|file| file.ino() == self.inode) {
            fs::remove_file(&self.path).ok();
        }
    }
}
