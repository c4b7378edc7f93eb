//! A real terminal, by way of tmux.

use super::{finish, until};
use std::process::Stdio;
use tokio::process::Command;

/// It closes, and hangs up on its program, when this is dropped.
pub struct Terminal(tempfile::TempDir);

impl Terminal {
    pub async fn open(program: &std::process::Command, columns: u16, rows: u16) -> Self {
        let terminal = Self(tempfile::tempdir().unwrap());
        let mut tmux = terminal.tmux();
        for (name, value) in program.get_envs() {
            match value {
                Some(value) => tmux.env(name, value),
                None => tmux.env_remove(name),
            };
        }
        tmux.current_dir(program.get_current_dir().unwrap());
        tmux.args(["new-session", "-d", "-x", &columns.to_string(), "-y", &rows.to_string(), "env"]);
        assert!(tmux.arg(program.get_program()).args(program.get_args()).status().await.unwrap().success());
        terminal
    }

    /// Waits for `text` to be on the screen, and returns the screen.
    pub async fn shows(&self, text: &str) -> String {
        until(async || Some(self.screen().await.expect("it is open")).filter(|screen| screen.contains(text))).await
    }

    pub async fn closes(&self) {
        until(async || self.screen().await.is_none().then_some(())).await;
    }

    pub async fn press(&self, key: &str) {
        self.run(&["send-keys", key]).await.unwrap();
    }

    pub async fn resize(&self, columns: u16, rows: u16) {
        self.run(&["resize-window", "-x", &columns.to_string(), "-y", &rows.to_string()]).await.unwrap();
    }

    async fn screen(&self) -> Option<String> {
        self.run(&["capture-pane", "-p", "-J"]).await
    }

    async fn run(&self, arguments: &[&str]) -> Option<String> {
        let ran = finish(self.tmux().args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()), "").await;
        ran.succeeded.then_some(ran.stdout)
    }

    fn tmux(&self) -> Command {
        let mut tmux = Command::new("tmux");
        tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(self.0.path().join("socket"));
        tmux
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.tmux().as_std_mut().arg("kill-server").output();
    }
}
