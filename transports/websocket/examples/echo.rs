//! Echoes messages through the transport and the compression layer, for the Autobahn suite (see `autobahn.py`).
//!
//! `echo serve URL` listens, and prints where. `echo dial URL` runs every case of a fuzzing server.

use anyhow::{Context, Result, bail};
use futures_util::{SinkExt, StreamExt};
use meshdog_core::layers::{CompressionLayer, CompressionOptions};
use meshdog_core::tower::Layer;
use meshdog_core::{Link, Transport, Upgrade, Upgrader};
use meshdog_transport_websocket::{Options, WebSocket};
use std::sync::Arc;

/// The suite's largest message, which is four times what the mesh protocol allows.
const MAX_MESSAGE_BYTES: usize = 16 << 20;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let transport = WebSocket::new(Options::default())?.with_max_message_bytes(MAX_MESSAGE_BYTES);
    let compression = CompressionLayer::new(CompressionOptions::default())?;
    let upgrader = compression.layer(Upgrader::from_fn(Upgrade::complete));
    match &Vec::from_iter(std::env::args())[1..] {
        [mode, url] if mode == "serve" => serve(transport, upgrader, url).await,
        [mode, url] if mode == "dial" => run_cases(Arc::new(transport), upgrader, url).await,
        _ => bail!("usage: echo serve|dial ws://127.0.0.1:PORT"),
    }
}

async fn serve(transport: WebSocket, upgrader: Upgrader, url: &str) -> Result<()> {
    let mut listener = transport.listen(&url.parse()?).await?;
    println!("{}", listener.endpoint());
    loop {
        let mut incoming = listener.accept().await?;
        let endpoint = listener.endpoint();
        let upgrader = upgrader.clone();
        tokio::spawn(async move {
            let offer = incoming.offer().await?;
            echo(upgrader.handle(Upgrade::accept(incoming, endpoint, offer)).await?.link).await
        });
    }
}

async fn run_cases(transport: Arc<WebSocket>, upgrader: Upgrader, url: &str) -> Result<()> {
    let open = async |path: &str| {
        let endpoint = format!("{url}/{path}").parse()?;
        let upgrade = Upgrade::dial(transport.clone(), endpoint, Default::default());
        anyhow::Ok(upgrader.handle(upgrade).await?.link)
    };
    let count = open("getCaseCount").await?.next().await.context("no case count")??;
    for case in 1..=str::from_utf8(&count.payload)?.parse::<u32>()? {
        // Many cases are meant to end in an error. The suite is the judge.
        echo(open(&format!("runCase?case={case}&agent=meshdog")).await?).await.ok();
    }
    echo(open("updateReports?agent=meshdog").await?).await
}

async fn echo(mut link: Link) -> Result<()> {
    while let Some(frame) = link.next().await {
        link.send(frame?).await?;
    }
    Ok(())
}
