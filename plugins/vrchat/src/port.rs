//! The watchdog's end of the [port](meshdog_wrapper::port) that a wrapper under Proton dials.

use meshdog_core::anyhow::{Context as _, ensure};
use meshdog_core::protocol::MAX_MESSAGE_BYTES;
use meshdog_core::{Dispatcher, Message, Result};
use meshdog_wrapper::port::{End, Nonce, Port, Proof, random};
use std::collections::VecDeque;
use std::net::Ipv4Addr;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tracing::debug;

/// How long a caller may take over its proof, its line, or reading its answer.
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
            let (port, dispatcher) = (self.port.clone(), dispatcher.clone());
            unproven.push_back(AbortOnDropHandle::new(tokio::spawn(async move {
                if let Ok(Ok(())) = timeout(PATIENCE, admit(&mut stream, &port)).await {
                    dispatcher.context().tasks.clone().spawn(async move {
                        if let Err(error) = answer(stream, &dispatcher).await {
                            debug!("a caller on the Proton port got no answer: {error:#}");
                        }
                    });
                }
            })));
        }
    }
}

async fn admit(stream: &mut TcpStream, port: &Port) -> std::io::Result<()> {
    let (mut nonces, mut proof) = ([Nonce::default(), random()?], Proof::default());
    stream.set_nodelay(true)?;
    stream.read_exact(&mut nonces[0]).await?;
    stream.write_all(&[&nonces[1][..], &port.prove(End::Watchdog, nonces)].concat()).await?;
    stream.read_exact(&mut proof).await?;
    port.check(End::Wrapper, nonces, &proof)
}

async fn answer(stream: TcpStream, dispatcher: &Dispatcher) -> Result<()> {
    let (mut stream, mut line) = (BufReader::new(stream), Vec::new());
    let mut bounded = (&mut stream).take(MAX_MESSAGE_BYTES as u64 + 1);
    timeout(PATIENCE, bounded.read_until(b'\n', &mut line)).await??;
    ensure!(line.ends_with(b"\n"), "its line is unfinished or too long");
    let message = Message::parse(&line);
    // A wrapper closes as soon as it has sent a notice, but never while it wants an answer.
    let awaits_answer = message.as_ref().is_ok_and(|it| it.action() == "resolve");
    let answer = tokio::select! {
        answer = dispatcher.answer(message) => answer,
        _ = stream.read_u8(), if awaits_answer => None,
    };
    if let Some(answer) = answer {
        timeout(PATIENCE, stream.write_all((answer.into_json() + "\n").as_bytes())).await??;
    }
    Ok(())
}
