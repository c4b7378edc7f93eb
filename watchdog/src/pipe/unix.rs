//! The pipe as a Unix socket.

use anyhow::{anyhow, ensure};
use meshdog_core::lines;
use meshdog_core::unix_socket::{self, InUse, SocketFile};
use meshdog_core::{Result, files};
use rustix::buffer::spare_capacity;
use rustix::net::{RecvFlags, SendFlags, recv, send};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub async fn connect(path: &Path) -> io::Result<tokio::net::UnixStream> {
    tokio::net::UnixStream::connect(path).await
}

pub struct Listener {
    socket: AsyncFd<UnixListener>,
    _file: SocketFile,
    /// Settles a race between two watchdogs that both find a stale socket.
    _lock: File,
}

impl Listener {
    pub fn bind(path: &Path) -> Result<Self> {
        const TAKEN: &str = "a watchdog is already running there; stop it, or set pipe.path";
        let lock = files::create_private(&path.with_added_extension("lock"))?;
        ensure!(lock.try_lock().is_ok(), TAKEN);
        let (socket, file) =
            unix_socket::bind(path).map_err(|error| if error.is::<InUse>() { anyhow!(TAKEN) } else { error })?;
        let socket = socket.into_std()?;
        // SAFETY: the listener owns its descriptor, and is never replaced inside the `AsyncFd`.
        let socket = unsafe { AsyncFd::register_with_interest(socket, Interest::READABLE) }.map_err(io::Error::from)?;
        Ok(Self { socket, _file: file, _lock: lock })
    }

    pub async fn accept(&mut self) -> io::Result<Caller> {
        let (socket, _) = self.socket.async_io(Interest::READABLE, UnixListener::accept).await?;
        Ok(Caller { watched: None, socket })
    }
}

/// One connection. Most never have to be waited for, so it joins the runtime's poll set only once it does.
pub struct Caller {
    /// Declared first, so that it leaves the poll set before the socket closes.
    watched: Option<AsyncFd<RawFd>>,
    socket: UnixStream,
}

impl lines::Caller for Caller {
    async fn read(&mut self, buffer: &mut Vec<u8>) -> io::Result<usize> {
        self.attempt(Interest::READABLE, |socket| Ok(recv(socket, spare_capacity(buffer), RecvFlags::DONTWAIT)?.0))
            .await
    }

    async fn write_all(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let sent = self.attempt(Interest::WRITABLE, |socket| Ok(send(socket, bytes, SendFlags::DONTWAIT)?)).await?;
            bytes = &bytes[sent..];
        }
        Ok(())
    }

    /// Closing only the writing side is not hanging up.
    async fn hung_up(&mut self) {
        if let Ok(watched) = watch(&mut self.watched, &self.socket) {
            while let Ok(mut event) = watched.writable().await {
                if event.ready().is_write_closed() {
                    return;
                }
                event.clear_ready();
            }
        }
        std::future::pending().await
    }
}

impl Caller {
    async fn attempt<T>(
        &mut self,
        interest: Interest,
        mut call: impl FnMut(BorrowedFd) -> io::Result<T>,
    ) -> io::Result<T> {
        match call(self.socket.as_fd()) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                watch(&mut self.watched, &self.socket)?.async_io(interest, |_| call(self.socket.as_fd())).await
            }
            done => done,
        }
    }
}

fn watch<'a>(watched: &'a mut Option<AsyncFd<RawFd>>, socket: &UnixStream) -> io::Result<&'a AsyncFd<RawFd>> {
    Ok(match watched {
        Some(watched) => watched,
        // SAFETY: both are fields of one `Caller`, which drops `watched` before it closes `socket`.
        None => watched.insert(unsafe { AsyncFd::register(socket.as_raw_fd()) }?),
    })
}
