use meshdog_core::config::{Settings, UserPath};
use meshdog_core::video::{Job, Outcome, Policy};
use meshdog_core::{Engine, Outbox};
use meshdog_engine_common::AddressRule;
use meshdog_engine_common::testkit::{MP4, Reply, Site};
use meshdog_engine_ytdlp::{Options, Ytdlp, ensure_installed};
use serde_json::Value;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;
use tempfile::TempDir;
use tokio::sync::OnceCell;

pub const VRCHAT: &str = "(mp4/best)[height<=?1080][height>=?64][width>=?64]";

pub fn open_rule() -> AddressRule {
    Policy::open().into()
}

/// The yt-dlp on PATH, or else a managed one that all tests share.
pub async fn real_ytdlp() -> &'static Path {
    static PATH: OnceCell<PathBuf> = OnceCell::const_new();
    PATH.get_or_init(|| async {
        let data = Path::new(env!("CARGO_TARGET_TMPDIR")).join("data");
        ensure_installed(&options("installer = 'pip'"), &data).await.unwrap().path
    })
    .await
}

pub fn options(toml: &str) -> Options {
    Settings::default().with_toml(toml).unwrap().read().unwrap()
}

/// An engine whose yt-dlp notes its process ids, and knows the extractor in `fixtures`.
pub struct Rig {
    pub engine: Ytdlp,
    pub options: Options,
    pub folder: TempDir,
}

impl Rig {
    pub async fn new(toml: &str) -> Self {
        Self::with(real_ytdlp().await, toml, open_rule())
    }

    pub fn with(real: &Path, toml: &str, rule: AddressRule) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
        for name in ["yt-dlp", "plugins"] {
            symlink(fixtures.join(name), folder.path().join(name)).unwrap();
        }
        symlink(real, folder.path().join("real")).unwrap();
        let options = Options { path: Some(UserPath(folder.path().join("yt-dlp"))), ..options(toml) };
        let engine = Ytdlp::new(options.clone(), &folder.path().join("data"), rule).unwrap();
        Self { engine, options, folder }
    }

    pub async fn resolve(&self, job: Job) -> Outcome {
        self.engine.resolve(&job).await
    }

    /// Also returns the warnings that the job logged.
    pub async fn resolve_logged(&self, job: Job) -> (Outcome, String) {
        let (outbox, mut lines) = Outbox::channel();
        let outcome = self.resolve(Job { outbox: Some(outbox), ..job }).await;
        let mut warnings = String::new();
        while let Ok(line) = lines.try_recv() {
            if line.str("level").unwrap() == "warning" {
                warnings += &line.str("message").unwrap();
            }
        }
        (outcome, warnings)
    }

    /// Every worker that was ever started.
    pub fn started(&self) -> Vec<String> {
        let pids = fs::read_to_string(self.folder.path().join("pids")).unwrap_or_default();
        pids.lines().map(Into::into).collect()
    }

    pub fn alive(&self) -> Vec<String> {
        self.started().into_iter().filter(|pid| signal(pid, "0")).collect()
    }
}

/// `job` from a caller that has a yt-dlp of its own.
pub fn impatient(job: Job) -> Job {
    Job { is_patient: false, ..job }
}

pub fn write_program(path: &Path, text: &str) {
    fs::write(path, text).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

pub fn signal(pid: &str, name: &str) -> bool {
    let mut kill = std::process::Command::new("sh");
    kill.args(["-c", r#"kill -s "$0" "$1""#, name, pid]).output().unwrap().status.success()
}

/// For what gives no event to wait on: processes and files.
pub async fn until(what: &str, mut is_so: impl FnMut() -> bool) {
    let poll = async {
        while !is_so() {
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), poll).await.expect(what);
}

pub fn video_page(source: &str) -> Reply {
    Reply::ok("text/html", format!("<html><title>A</title><video src='{source}'></video></html>"))
}

/// `/silent` never answers, each `.mp4` is a video, and all else is a page that shows one.
pub fn plain_pages(path: &str, _head: &str) -> Reply {
    match path {
        "/silent" => Reply::Silence,
        _ if path.ends_with(".mp4") => Reply::ok("video/mp4", MP4),
        _ => video_page(&format!("{path}.mp4")),
    }
}

/// A site whose `/scripted` makes the extractor follow `script`.
pub async fn scripted(script: Value) -> Site {
    Site::new(move |_, _| Reply::ok("application/json", script.to_string())).await
}
