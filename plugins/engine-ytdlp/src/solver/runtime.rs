//! One JavaScript runtime with no permissions, which runs `runtime.js`.

use crate::greeting::JsRuntime;
use crate::process::Process;
use meshdog_core::Result;
use meshdog_core::anyhow::Context;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::process::Command;

const SCRIPT: &str = include_str!("runtime.js");

/// The runtimes that can be denied permissions, in yt-dlp's order of preference.
pub const SUPPORTED: [&str; 2] = ["deno", "node"];

/// Challenges for one player script.
#[derive(Serialize, Deserialize)]
pub struct Challenges {
    /// The script's key.
    pub player: String,
    challenges: Box<RawValue>,
}

/// A player script as yt-dlp's solver has prepared it.
#[derive(Serialize, Deserialize)]
pub struct Prepared {
    /// Its key.
    pub player: String,
    code: Box<RawValue>,
    /// Challenges with the answers that yt-dlp's solver gave.
    probes: Box<RawValue>,
}

/// Dropping it kills it.
pub struct Runtime {
    pub program: JsRuntime,
    process: Process,
}

impl Runtime {
    pub async fn start(program: &JsRuntime) -> Result<Self> {
        let (process, stderr) = Process::spawn(command(program)).await?;
        tokio::spawn(stderr.log_all());
        Ok(Self { program: program.clone(), process })
    }

    /// Whether `player` loads, and answers its probes as it did before.
    pub async fn load(&mut self, player: &Prepared) -> Result<bool> {
        Ok(self.ask(player).await?.is_some())
    }

    /// `None` if the script is not loaded, or has failed and is no longer loaded.
    pub async fn solve(&mut self, challenges: &Challenges) -> Result<Option<Value>> {
        self.ask(challenges).await
    }

    pub fn is_alive(&mut self) -> bool {
        self.process.tree.is_alive()
    }

    /// Kills it, and waits for that.
    pub async fn end(self) {
        self.process.tree.end().await;
    }

    async fn ask(&mut self, message: &impl Serialize) -> Result<Option<Value>> {
        self.process.send(message).await?;
        Ok(serde_json::from_str(&self.process.stdout.next().await.context("it ended")?)?)
    }
}

/// The script is on the command line, since the runtime may read no file and its input is for messages.
fn command(program: &JsRuntime) -> Command {
    let mut command = Command::new(&program.path);
    if program.name == "deno" {
        command.args(["run", "--no-prompt", "--no-config", "--no-lock", "--no-remote", "--no-npm", "--no-code-cache"]);
        command.args(program.is_jitless.then_some("--v8-flags=--jitless"));
        let encoded: String = url::form_urlencoded::byte_serialize(SCRIPT.as_bytes()).collect();
        command.arg(format!("data:text/javascript,{}", encoded.replace('+', "%20")));
        command.env("DENO_NO_UPDATE_CHECK", "1");
    } else {
        let major = program.version.split('.').next().and_then(|it| it.parse::<u32>().ok());
        command.arg(if major < Some(24) { "--experimental-permission" } else { "--permission" });
        command.args(program.is_jitless.then_some("--jitless"));
        command.args(["--eval", SCRIPT]);
    }
    command
}
