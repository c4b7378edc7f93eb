//! The pipe as a Windows named pipe.

use meshdog_core::Result;
use std::io;
use std::path::{Path, PathBuf};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::windows::named_pipe::{
    ClientOptions, NamedPipeClient, NamedPipeServer, ServerOptions,
};

pub async fn connect(path: &Path) -> io::Result<NamedPipeClient> {
    ClientOptions::new().open(path)
}

pub struct Listener {
    next: NamedPipeServer,
    path: PathBuf,
}

impl Listener {
    pub fn bind(path: &Path) -> Result<Self> {
        Ok(Self {
            next: ServerOptions::new().first_pipe_instance(true).create(path)?,
            path: path.into(),
        })
    }

    pub async fn accept(&mut self) -> io::Result<Caller> {
        self.next.connect().await?;
        Ok(Caller(std::mem::replace(&mut self.next, ServerOptions::new().create(&self.path)?)))
    }
}

pub struct Caller(NamedPipeServer);

impl Caller {
    pub async fn read(&mut self, buffer: &mut Vec<u8>) -> io::Result<usize> {
        self.0.read_buf(buffer).await
    }

    pub async fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes).await
    }

    pub async fn hung_up(&mut self) {
        while let Ok(1..) = self.0.read(&mut [0; 256]).await {}
    }
}
