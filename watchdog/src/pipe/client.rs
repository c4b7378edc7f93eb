//! Calling a running watchdog.

use super::system;
use anyhow::{Context, bail};
use futures_util::StreamExt;
use meshdog_core::protocol::{MAX_MESSAGE_BYTES, action};
use meshdog_core::{Message, Result};
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::time::{Instant, timeout_at};
use tokio_util::codec::{FramedRead, LinesCodec};

/// One connection, whose line has been written.
pub struct Call(FramedRead<Box<dyn AsyncRead + Unpin + Send>, LinesCodec>);

impl Call {
    /// Writes `request`. `None` means that no watchdog is running.
    pub async fn open(pipe: &Path, request: &Message) -> Result<Option<Self>> {
        let mut stream = match system::connect(pipe).await {
            Ok(stream) => stream,
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => {
                return Ok(None);
            }
            Err(error) => bail!("cannot open the pipe {}: {error}", pipe.display()),
        };
        stream
            .write_all(format!("{}\n", request.as_json()).as_bytes())
            .await
            .context("cannot write to the watchdog")?;
        Ok(Some(Self(FramedRead::new(Box::new(stream), LinesCodec::new_with_max_length(8 * MAX_MESSAGE_BYTES)))))
    }

    /// Like [`open`](Self::open), for a command that needs a watchdog.
    pub async fn expecting_watchdog(pipe: &Path, action: &str) -> Result<Self> {
        let call = Self::open(pipe, &Message::new(action)).await?;
        call.with_context(|| format!("no watchdog is running on {}; start one with `meshdog run`", pipe.display()))
    }

    /// The next line; `None` once the watchdog has closed the connection.
    pub async fn next_line(&mut self) -> Result<Option<String>> {
        self.0.next().await.transpose().context("cannot read from the watchdog")
    }

    /// The one line that answers the request.
    pub async fn answer(mut self, patience: Duration) -> Result<String> {
        self.line_by(Instant::now() + patience).await
    }

    /// The answer to a request that asked for progress. `show` is given each report ahead of it.
    pub async fn answer_with_progress(mut self, patience: Duration, show: impl Fn(&Message)) -> Result<Message> {
        let deadline = Instant::now() + patience;
        loop {
            match Message::parse(self.line_by(deadline).await?)? {
                report if report.action() == action::PROGRESS => show(&report),
                answer => return Ok(answer),
            }
        }
    }

    async fn line_by(&mut self, deadline: Instant) -> Result<String> {
        let line = timeout_at(deadline, self.next_line()).await.ok().context("the watchdog does not answer")?;
        line?.context("the watchdog closed the pipe without an answer")
    }
}
