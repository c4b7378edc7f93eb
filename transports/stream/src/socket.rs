//! The socket and its file.

use crate::Stream;
use crate::upgrade::Opening;
use anyhow::{Context, Result, bail, ensure};
use meshdog_core::http::HeaderMap;
use meshdog_core::{Connection, Endpoint, Incoming, Listener, Transport, async_trait};
use std::fs::Permissions;
use std::io::ErrorKind;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tokio::fs;
use tokio::net::{UnixListener, UnixSocket, UnixStream};

const BACKLOG: u32 = 4096;

#[async_trait]
impl Transport for Stream {
    async fn dial(&self, endpoint: &Endpoint, headers: HeaderMap) -> Result<Connection> {
        let stream = UnixStream::connect(path_of(endpoint)?).await.context("cannot connect")?;
        let (headers, link) = Opening::new(stream).upgrade(&headers).await?;
        Ok(Connection { endpoint: endpoint.clone(), headers, link })
    }

    async fn listen(&self, endpoint: &Endpoint) -> Result<Box<dyn Listener>> {
        let path = path_of(endpoint)?;
        let (listener, inode) = bind(&path).await.with_context(|| format!("cannot listen on {}", path.display()))?;
        Ok(Box::new(Socket { listener, endpoint: endpoint.clone(), path, inode }))
    }
}

fn path_of(endpoint: &Endpoint) -> Result<PathBuf> {
    let path = endpoint.url().to_file_path().ok().filter(|path| path.file_name().is_some());
    path.with_context(|| format!("{endpoint} names no absolute path; write it like unix:///run/meshdog/node.sock"))
}

async fn bind(path: &Path) -> Result<(UnixListener, u64)> {
    if let Some(folder) = path.parent() {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(folder).await?;
    }
    remove_if_stale(path).await?;
    let socket = UnixSocket::new_stream()?;
    socket.bind(path)?;
    // Nobody can connect before `listen`, so the socket is never open to others.
    fs::set_permissions(path, Permissions::from_mode(0o600)).await?;
    Ok((socket.listen(BACKLOG)?, fs::metadata(path).await?.ino()))
}

async fn remove_if_stale(path: &Path) -> Result<()> {
    let Ok(existing) = fs::symlink_metadata(path).await else { return Ok(()) };
    ensure!(existing.file_type().is_socket(), "a file that is not a socket is there; move it");
    match UnixStream::connect(path).await {
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => Ok(fs::remove_file(path).await?),
        Err(error) if error.kind() != ErrorKind::WouldBlock => Err(error.into()),
        _ => bail!("another process is listening there; stop it, or choose another path"),
    }
}

struct Socket {
    listener: UnixListener,
    endpoint: Endpoint,
    path: PathBuf,
    inode: u64,
}

#[async_trait]
impl Listener for Socket {
    fn endpoint(&self) -> Endpoint {
        self.endpoint.clone()
    }

    async fn accept(&mut self) -> Result<Box<dyn Incoming>> {
        Ok(Box::new(Opening::new(self.listener.accept().await?.0)))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // A successor may have taken the path.
        if self.path.symlink_metadata().is_ok_and(|file| file.ino() == self.inode) {
            std::fs::remove_file(&self.path).ok();
        }
    }
}
