//! Stand-ins for PyPI and GitHub's releases. The yt-dlp that they publish is a script that runs the real one.

use crate::rig::*;
use meshdog_core::config::Settings;
use meshdog_core::doctor::Inspection;
use meshdog_core::{Context, Engine, Message, Registry, Role, lock};
use meshdog_engine_common::testkit::{Reply, Site};
use meshdog_engine_ytdlp::{Options, Ytdlp};
use sha2::{Digest, Sha256};
use std::io::{Cursor, Write};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::{env, fs};
use tokio::process::Command;

/// Whether this process is the test's own, with only Python and the shell's tools on PATH. If not, this runs
/// the test in such a process: a yt-dlp that happens to be on PATH would forestall an install.
pub async fn is_isolated() -> bool {
    if env::var_os("REAL_YTDLP").is_some() {
        return true;
    }
    let bin = tempfile::tempdir().unwrap();
    let python = Command::new("python3").args(["-c", "import sys; print(sys.executable, end='')"]).output();
    symlink(String::from_utf8(python.await.unwrap().stdout).unwrap(), bin.path().join("python3")).unwrap();
    let mut again = Command::new(env::current_exe().unwrap());
    again.env("REAL_PATH", env::var_os("PATH").unwrap());
    again.args(["--exact", std::thread::current().name().unwrap()]);
    let output = again.env("PATH", bin.path()).env("REAL_YTDLP", real_ytdlp().await).output().await.unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
    false
}

pub fn isolated_path() -> PathBuf {
    env::var_os("PATH").unwrap().into()
}

/// A yt-dlp that calls itself `version`. Two versions are faulty.
pub fn build(version: &str) -> String {
    let real = env::var("REAL_YTDLP").unwrap();
    let path = env::var("REAL_PATH").unwrap();
    let plugins = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/plugins");
    let fault = match version {
        "2.0" => "exit 1",
        "2.1" => "export PRETEND_API_CHANGE=1",
        _ => "",
    };
    format!(
        r#"#!/bin/sh
        {fault}
        PRETEND_VERSION={version} PATH="$PATH:{path}" exec "{real}" --plugin-dirs "{plugins}" "$@""#
    )
}

fn archive(files: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default().unix_permissions(0o755)).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// A version with which the index has yt-dlp alone.
pub const WITHOUT_OPTIONAL_PACKAGES: &str = "1.1";

fn wheel(package: &str, version: &str) -> Vec<u8> {
    let info = |name| format!("{package}-{version}.dist-info/{name}");
    let mut metadata = format!("Metadata-Version: 2.1\nName: {}\nVersion: {version}\n", package.replace('_', "-"));
    let mut script = package;
    if package == "yt_dlp" {
        script = "yt-dlp";
        for extra in ["curl-cffi", "secretstorage"] {
            metadata += &format!("Provides-Extra: {extra}\nRequires-Dist: {extra}; extra == '{extra}'\n");
        }
    }
    archive(&[
        (&format!("{package}-{version}.data/scripts/{script}"), &build(version)),
        (&info("METADATA"), &metadata),
        (&info("WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        (&info("RECORD"), ""),
    ])
}

/// Release pages and a package index, for one version at a time.
pub struct Publisher {
    pub site: Site,
    version: Arc<Mutex<&'static str>>,
    pub data: tempfile::TempDir,
}

impl Publisher {
    pub async fn new(first: &'static str) -> Self {
        let version = Arc::new(Mutex::new(first));
        let current = version.clone();
        let deno = archive(&[("deno", "#!/bin/sh\necho deno 2.5.0\n")]);
        let site = Site::new(move |path, _| {
            let version = *lock(&current);
            let sum = |bytes: &[u8], name: &str| format!("{}  {name}\n", hex::encode(Sha256::digest(bytes)));
            let names = ["yt-dlp_linux", "yt-dlp_linux_aarch64", "yt-dlp_macos"];
            let body = match path.rsplit('/').next().unwrap() {
                "SHA2-256SUMS" => names.map(|it| sum(build(version).as_bytes(), it)).concat().into(),
                name if name.ends_with(".sha256sum") => sum(&deno, name.trim_end_matches(".sha256sum")).into(),
                name if name.ends_with(".zip") && version == "stalled" => return Reply::Silence,
                name if name.ends_with(".zip") => deno.clone(),
                name if name.ends_with(".whl") => wheel(name.split('-').next().unwrap(), version),
                "" if path != "/yt-dlp/" && version == WITHOUT_OPTIONAL_PACKAGES => return Reply::status(404),
                "" => {
                    let package = path.trim_matches('/').replace('-', "_");
                    return Reply::ok("text/html", format!("<a href='/{package}-{version}-py3-none-any.whl'>a</a>"));
                }
                _ if version == "tampered" => build("other").into(),
                _ => build(version).into(),
            };
            Reply::ok("application/octet-stream", body)
        });
        Self { site: site.await, version, data: tempfile::tempdir().unwrap() }
    }

    pub fn publish(&self, version: &'static str) {
        *lock(&self.version) = version;
    }

    pub fn options(&self, toml: &str) -> Options {
        let url = self.site.url("/");
        let sources = format!("ytdlp_release_url = '{url}'\ndeno_release_url = '{url}'");
        options(&format!("{toml}\n{sources}\npip_args = ['--isolated', '--no-cache-dir', '-i', '{url}']"))
    }

    pub fn engine(&self, toml: &str) -> Ytdlp {
        Ytdlp::new(self.options(toml), self.data.path(), open_rule()).unwrap()
    }

    pub fn fetches(&self, of: &str) -> usize {
        self.site.requests().iter().filter(|head| head.lines().next().unwrap().contains(of)).count()
    }

    /// Whether the current install has `package`, each of which brings a program of its name.
    pub fn has_package(&self, package: &str) -> bool {
        let home = self.data.path().join("ytdlp");
        let current = fs::read_to_string(home.join("current")).unwrap();
        home.join("installs").join(current).join("bin").join(package).exists()
    }

    /// What `meshdog doctor` finds.
    pub async fn doctor(&self) -> String {
        let mut registry = Registry::new(Settings::default());
        meshdog_engine_ytdlp::register(&mut registry);
        let context = Context::new(Role::Watchdog, PathBuf::new(), self.data.path().into());
        let inspection = Inspection { context, is_in_use: true, pipe: PathBuf::new(), is_running: false };
        format!("{:?}", registry.checks()[0].run(registry.settings(), inspection).await)
    }

    pub fn installs(&self) -> usize {
        let entries = fs::read_dir(self.data.path().join("ytdlp/installs")).unwrap();
        entries.filter(|entry| entry.as_ref().unwrap().path().is_dir()).count()
    }
}

pub fn version_of(engine: &Ytdlp) -> String {
    let mut welcome = Message::default();
    engine.describe(&mut welcome);
    welcome.str("yt_dlp_version").unwrap_or_default().into()
}
