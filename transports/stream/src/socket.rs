//! The socket and its file.

use crate::Stream;
use crate::upgrade::Opening;
use anyhow::{Context, Result};
use meshdog_core::http::HeaderMap;
use meshdog_core::unix_socket::{self, SocketFile};
use meshdog_core::{Connection, Endpoint, Incoming, Listener, Transport, async_trait, blocking};
use std::path::PathBuf;
use tokio::net::{UnixListener, UnixStream};

#[async_trait]
impl Transport for Stream {
    async fn dial(&self, endpoint: &Endpoint, headers: HeaderMap) -> Result<Connection> {
        let stream = UnixStream::connect(path_of(endpoint)?).await.context("cannot connect")?;
        let (headers, link) = Opening::new(stream).upgrade(&headers).await?;
        Ok(Connection { endpoint: endpoint.clone(), headers, link })
    }

    async fn listen(&self, endpoint: &Endpoint) -> Result<Box<dyn Listener>> {
        let path = path_of(endpoint)?;
        let bind = move || unix_socket::bind(&path).with_context(|| format!("cannot listen on {}", path.display()));
        let (listener, file) = blocking(bind).await?;
        Ok(Box::new(Socket { listener, endpoint: endpoint.clone(), _file: file }))
    }
}

fn path_of(endpoint: &Endpoint) -> Result<PathBuf> {
    let path = endpoint.url().to_file_path().ok().filter(|path| path.file_name().is_some());
    path.with_context(|| format!("{endpoint} names no absolute path; write it like unix:///run/meshdog/node.sock"))
}

struct Socket {
    listener: UnixListener,
    endpoint: Endpoint,
    _file: SocketFile,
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
