//! The watchdog's end of the [port](meshdog_wrapper::port) that a wrapper under Proton dials.

use meshdog_core::anyhow::Context as _;
use meshdog_core::lines::{LineServer, StreamCaller};
use meshdog_core::{Dispatcher, Result};
use meshdog_wrapper::port::{End, Nonce, Port, Proof, random};
use std::collections::VecDeque;
use std::net::Ipv4Addr;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

/// How long a caller may take over its proof.
const PATIENCE: Duration = Duration::from_secs(5);
/// Past this many callers that have proved nothing, the oldest is dropped, so strangers cannot fill the queue.
const MOST_UNPROVEN: usize = 64;
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub struct Listener {
    socket: TcpListener,
    port: Port,
}

impl Listener {
    pub async fn bind() -> Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await;
        let socket = socket.context("cannot open a loopback port for Proton")?;
        Ok(Self { port: Port::new(socket.local_addr()?.port())?, socket })
    }

    pub fn port(&self) -> &Port {
        &self.port
    }

    /// Never returns. Callers that have proved themselves are answered even after it is dropped.
    pub async fn serve(&self, dispatcher: &Dispatcher) {
        let server = LineServer::new(dispatcher.clone());
        let mut unproven = VecDeque::<AbortOnDropHandle<()>>::new();
        loop {
            let Ok((mut stream, _)) = self.socket.accept().await else {
                sleep(ACCEPT_RETRY).await;
                continue;
            };
            unproven.retain(|task| !task.is_finished());
            if unproven.len() == MOST_UNPROVEN {
                unproven.pop_front();
            }
            let port = self.port.clone();
            let server = server.clone();
            unproven.push_back(AbortOnDropHandle::new(tokio::spawn(async move {
                if let Ok(Ok(())) = timeout(PATIENCE, admit(&mut stream, &port)).await {
                    server.spawn(StreamCaller(stream));
                }
            })));
        }
    }
}

async fn admit(stream: &mut TcpStream, port: &Port) -> std::io::Result<()> {
    let mut nonces = [Nonce::default(), random()?];
    let mut proof = Proof::default();
    stream.set_nodelay(true)?;
    stream.read_exact(&mut nonces[0]).await?;
    stream.write_all(&[&nonces[1][..], &port.prove(End::Watchdog, nonces)].concat()).await?;
    stream.read_exact(&mut proof).await?;
    port.check(End::Wrapper, nonces, &proof)
}
