//! Calling a running watchdog or node.

use super::actions::action::STATUS;
use super::system;
use crate::report::Report;
use anyhow::{Context, bail};
use futures_util::StreamExt;
use meshdog_core::protocol::{MAX_MESSAGE_BYTES, action};
use meshdog_core::{Message, Result, Role};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::time::{Instant, timeout_at};
use tokio_util::codec::{FramedRead, LinesCodec};

/// The last is a path too long for any socket.
const NOBODY_THERE: [ErrorKind; 3] = [ErrorKind::NotFound, ErrorKind::ConnectionRefused, ErrorKind::InvalidInput];
const REPORT_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
#[error("no {role} is running on {}; start one with `meshdog {}`", pipe.display(), if *role == Role::Node { "node" } else { "run" })]
pub struct NotRunning {
    role: Role,
    pipe: PathBuf,
}

/// Whether anything may be serving `pipe`.
pub async fn is_served(pipe: &Path) -> bool {
    !matches!(Call::open(pipe, &Message::new(STATUS)).await, Ok(None))
}

pub async fn fetch_report(pipe: &Path, role: Role) -> Result<Report> {
    let answer = Call::expecting(pipe, role, STATUS).await?.answer(REPORT_PATIENCE).await?;
    serde_json::from_str(&answer).ok().with_context(|| format!("the program on {} is not meshdog", pipe.display()))
}

/// One connection, whose line has been written.
pub struct Call(FramedRead<Box<dyn AsyncRead + Unpin + Send>, LinesCodec>);

impl Call {
    /// Writes `request`. `None` means that nothing serves the pipe.
    pub async fn open(pipe: &Path, request: &Message) -> Result<Option<Self>> {
        let mut stream = match system::connect(pipe).await {
            Ok(stream) => stream,
            Err(error) if NOBODY_THERE.contains(&error.kind()) => return Ok(None),
            Err(error) => bail!("cannot open the pipe {}: {error}", pipe.display()),
        };
        stream.write_all(format!("{}\n", request.as_json()).as_bytes()).await.context("cannot write to the pipe")?;
        Ok(Some(Self(FramedRead::new(Box::new(stream), LinesCodec::new_with_max_length(8 * MAX_MESSAGE_BYTES)))))
    }

    /// Like [`open`](Self::open), for a command that needs the process in `role`.
    pub async fn expecting(pipe: &Path, role: Role, action: &str) -> Result<Self> {
        Ok(Self::open(pipe, &Message::new(action)).await?.ok_or_else(|| NotRunning { role, pipe: pipe.into() })?)
    }

    /// The next line; `None` once the connection has been closed.
    pub async fn next_line(&mut self) -> Result<Option<String>> {
        self.0.next().await.transpose().context("cannot read from the pipe")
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
        let line = timeout_at(deadline, self.next_line()).await.ok().context("no answer came on the pipe")?;
        line?.context("the pipe was closed without an answer")
    }
}
