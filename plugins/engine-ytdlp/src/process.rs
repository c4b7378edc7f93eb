//! Child processes that end, with all that they start, when they are dropped or when meshdog dies.

use futures_util::{SinkExt, StreamExt};
use meshdog_core::anyhow::{Context, ensure};
use meshdog_core::{Result, blocking};
use serde::Serialize;
use std::process::Stdio;
use tokio::io::AsyncRead;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead, FramedWrite, LinesCodec};

/// Room for a player script, or for yt-dlp's JSON of a long playlist.
const MAX_LINE_BYTES: usize = 32 << 20;
/// A buffer that has held more than this is given back.
const IDLE_BYTES: usize = 64 << 10;
/// Room for all of the advice that Debian's Python gives when it cannot make an environment.
const QUOTED_LINES: usize = 10;

/// A process and its descendants, with its input and output.
pub struct Process {
    pub tree: ProcessTree,
    stdin: FramedWrite<ChildStdin, LinesCodec>,
    pub stdout: Lines<ChildStdout>,
}

impl Process {
    /// Also returns its stderr, which must be read.
    pub async fn spawn(mut command: Command) -> Result<(Self, Lines<ChildStderr>)> {
        let program = command.as_std().get_program().display().to_string();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let spawned = blocking(|| Ok(ProcessTree::spawn(command)?)).await;
        let mut tree = spawned.with_context(|| format!("cannot run {program}"))?;
        let (stdin, stdout, stderr) = tree.take_pipes().context("a pipe is missing")?;
        let stdin = FramedWrite::new(stdin, LinesCodec::new());
        Ok((Self { tree, stdin, stdout: Lines::new(stdout) }, Lines::new(stderr)))
    }

    /// Writes a line of JSON. If this is dropped midway, the rest goes ahead of the next line.
    pub async fn send(&mut self, message: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(message)?;
        self.stdin.send(&line).await?;
        if line.len() > IDLE_BYTES {
            *self.stdin.write_buffer_mut() = Default::default();
        }
        Ok(())
    }
}

/// Runs `command` to its end, and hands over each line that it prints. A failure quotes its last complaint, or
/// else the end of what it printed.
pub async fn run(command: Command, mut on_line: impl FnMut(&str)) -> Result<()> {
    let (Process { mut tree, stdin, mut stdout }, stderr) = Process::spawn(command).await?;
    drop(stdin);
    let mut last_lines = Vec::new();
    let print = async {
        while let Some(line) = stdout.next().await {
            on_line(&line);
            last_lines.push(line);
            last_lines.drain(..last_lines.len().saturating_sub(QUOTED_LINES));
        }
    };
    let ((), complaint) = tokio::join!(print, stderr.log_all());
    let status = tree.child.wait().await?;
    ensure!(status.success(), "{} ({status})", complaint.unwrap_or_else(|| last_lines.join(" ")));
    Ok(())
}

/// The lines of a pipe that are not blank.
pub struct Lines<R>(FramedRead<R, AnyDelimiterCodec>);

impl<R: AsyncRead + Unpin> Lines<R> {
    fn new(pipe: R) -> Self {
        let codec = AnyDelimiterCodec::new_with_max_length(b"\r\n".into(), vec![], MAX_LINE_BYTES);
        Self(FramedRead::new(pipe, codec))
    }

    /// `None` at the end, and at a line that is too long.
    pub async fn next(&mut self) -> Option<String> {
        loop {
            let line = self.0.next().await?.ok()?;
            if line.len() > IDLE_BYTES {
                *self.0.read_buffer_mut() = self.0.read_buffer()[..].into();
            }
            if !line.trim_ascii().is_empty() {
                return Some(String::from_utf8_lossy(line.trim_ascii()).into());
            }
        }
    }

    /// Sends every line to the log file, and returns the last.
    pub async fn log_all(mut self) -> Option<String> {
        let mut last = None;
        while let Some(line) = self.next().await {
            tracing::debug!("a child process says: {line}");
            last = Some(line);
        }
        last
    }
}

impl ProcessTree {
    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }
}

/// A process group, led by a shell that kills the group when its input closes. The kernel closes that pipe
/// however meshdog ends. `PR_SET_PDEATHSIG` would miss grandchildren, and fire when a mere thread ends.
#[cfg(unix)]
pub struct ProcessTree {
    child: tokio::process::Child,
    leader: tokio::process::Child,
}

#[cfg(unix)]
impl ProcessTree {
    fn spawn(mut command: Command) -> std::io::Result<Self> {
        let leader = Command::new("/bin/sh")
            .args(["-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let group = leader.id().and_then(|id| id.try_into().ok());
        let group = group.ok_or(std::io::ErrorKind::NotFound)?;
        Ok(Self { child: command.process_group(group).kill_on_drop(true).spawn()?, leader })
    }

    fn take_pipes(&mut self) -> Option<(ChildStdin, ChildStdout, ChildStderr)> {
        Some((self.child.stdin.take()?, self.child.stdout.take()?, self.child.stderr.take()?))
    }

    /// Kills them all, and waits for that.
    pub async fn end(mut self) {
        // Waiting closes the leader's input.
        let _ = self.leader.wait().await;
        let _ = self.child.kill().await;
    }
}

/// A job object, whose processes Windows kills when its last handle closes.
#[cfg(windows)]
pub struct ProcessTree {
    child: Box<dyn process_wrap::tokio::ChildWrapper>,
}

#[cfg(windows)]
impl ProcessTree {
    fn spawn(command: Command) -> std::io::Result<Self> {
        use process_wrap::tokio::{CommandWrap, CreationFlags, JobObject, KillOnDrop};
        // Without a share in our console, Ctrl-C does not reach a job that is being finished.
        const CREATE_NO_WINDOW: u32 = 0x0800_0000;
        let flags = CreationFlags(CREATE_NO_WINDOW);
        let child = CommandWrap::from(command).wrap(flags).wrap(KillOnDrop).wrap(JobObject).spawn()?;
        Ok(Self { child })
    }

    fn take_pipes(&mut self) -> Option<(ChildStdin, ChildStdout, ChildStderr)> {
        Some((self.child.stdin().take()?, self.child.stdout().take()?, self.child.stderr().take()?))
    }

    /// Kills them all, and waits for that.
    pub async fn end(mut self) {
        let _ = Box::into_pin(self.child.kill()).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::env;
    use std::io::Read;
    use std::net::{TcpListener, TcpStream};

    /// This test again, as a process `depth` generations below the first.
    fn generation(depth: u8, address: &str) -> Command {
        let mut command = Command::new(env::current_exe().unwrap());
        command.arg("no_descendant_outlives_a_killed_host");
        command.env("GENERATION", format!("{depth} {address}"));
        command
    }

    /// Each generation holds a connection to the test, which closes when it dies.
    #[tokio::test]
    async fn no_descendant_outlives_a_killed_host() {
        if let Ok(role) = env::var("GENERATION") {
            let (depth, address) = role.split_once(' ').unwrap();
            let _host = match depth {
                "1" => Some(Process::spawn(generation(2, address)).await.unwrap()),
                _ => None,
            };
            let _child = (depth == "2").then(|| generation(3, address).spawn().unwrap());
            let _ = TcpStream::connect(address).unwrap().read(&mut [0]);
            return;
        }
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let mut host = generation(1, &address).stdout(Stdio::null()).spawn().unwrap();
        let lives: Vec<_> = listener.incoming().take(3).map(Result::unwrap).collect();
        host.kill().await.unwrap();
        for mut life in lives {
            life.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
            let end = life.read(&mut [0]).map_err(|error| error.kind());
            assert!(matches!(end, Ok(0) | Err(std::io::ErrorKind::ConnectionReset)), "{end:?}");
        }
    }
}
