//! What the user is told of a yt-dlp.

use crate::worker::Worker;
use std::fmt;
use std::path::PathBuf;

/// A yt-dlp that has just been seen to start as a worker.
#[derive(Clone, Debug)]
pub struct Report {
    /// The program.
    pub path: PathBuf,
    /// Such as `2026.12.12`.
    pub version: String,
    /// The days since that version was released.
    pub age_in_days: Option<i32>,
    /// Whether meshdog installed it.
    pub is_managed: bool,
    /// Such as `deno 2.9.9`.
    pub js_runtime: Option<String>,
    /// Whether it can pass for a browser, as some sites require.
    pub can_impersonate: bool,
    /// What is amiss, each with how to mend it.
    pub problems: Vec<String>,
}

impl Report {
    pub(crate) fn of(worker: &Worker) -> Self {
        let greeting = &worker.greeting;
        let is_managed = worker.program.is_managed();
        let mut problems = worker.problems.clone();
        let mut lack = |what: &str, by_hand: &str| {
            let remedy = match is_managed {
                true => "Run `meshdog install`".into(),
                false => format!("{by_hand}, or leave plugins.ytdlp.path and manage unset and run `meshdog install`"),
            };
            problems.push(format!("yt-dlp {} {what}. {remedy}.", greeting.version));
        };
        if greeting.lacks_js_runtime() {
            lack("has no JavaScript runtime, which YouTube needs", "Put deno on PATH");
        }
        if greeting.lacks_impersonation() {
            lack(
                "cannot impersonate a browser, which Vimeo, TikTok and Kick need",
                "Run pip install \"yt-dlp[curl-cffi]\"",
            );
        }
        if greeting.is_outdated() {
            lack("is months old, so its URLs may not play", "Upgrade it");
        }
        Self {
            path: worker.program.path.clone(),
            version: greeting.version.clone(),
            age_in_days: greeting.age_in_days(),
            is_managed,
            js_runtime: greeting.js_runtimes.first().map(|it| format!("{} {}", it.name, it.version)),
            can_impersonate: greeting.can_impersonate,
            problems,
        }
    }
}

/// All but the problems, in one line.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let age = self.age_in_days.map_or_else(String::new, |days| match days {
            1 => " (1 day old)".into(),
            _ => format!(" ({days} days old)"),
        });
        let runtime = self.js_runtime.as_deref().unwrap_or("no JavaScript runtime");
        let impersonation = if self.can_impersonate { "impersonation" } else { "no impersonation" };
        write!(f, "{}{age} with {runtime} and {impersonation}, at {}", self.version, self.path.display())
    }
}
