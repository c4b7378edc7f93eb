//! Finding, installing and updating yt-dlp. What is "published" here is a script that runs the real one.

use crate::rig::*;
use meshdog_core::{Engine, Message, lock};
use meshdog_engine_common::testkit::{Expect, Reply, Site};
use meshdog_engine_ytdlp::{Options, Ytdlp, ensure_installed, inspect};
use sha2::{Digest, Sha256};
use std::io::{Cursor, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{env, fs};
use tokio::process::Command;

/// Whether this process is the test's own, with only Python and the shell's tools on PATH. If not, this runs
/// the test in such a process: a yt-dlp that happens to be on PATH would forestall an install.
async fn is_isolated() -> bool {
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

fn isolated_path() -> PathBuf {
    env::var_os("PATH").unwrap().into()
}

/// A yt-dlp that calls itself `version`. Two versions are faulty.
fn build(version: &str) -> String {
    let [real, path] = ["REAL_YTDLP", "REAL_PATH"].map(|name| env::var(name).unwrap());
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

fn wheel(version: &str) -> Vec<u8> {
    let info = |name| format!("yt_dlp-{version}.dist-info/{name}");
    archive(&[
        (&format!("yt_dlp-{version}.data/scripts/yt-dlp"), &build(version)),
        (&info("METADATA"), &format!("Metadata-Version: 2.1\nName: yt-dlp\nVersion: {version}\n")),
        (&info("WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"),
        (&info("RECORD"), ""),
    ])
}

/// Release pages and a package index, for one version at a time.
struct Publisher {
    site: Site,
    version: Arc<Mutex<&'static str>>,
    data: tempfile::TempDir,
}

impl Publisher {
    async fn new(first: &'static str) -> Self {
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
                name if name.ends_with(".whl") => wheel(version),
                "" if path != "/yt-dlp/" => return Reply::status(404),
                "" => {
                    return Reply::ok("text/html", format!("<a href='/yt_dlp-{version}-py3-none-any.whl'>a</a>"));
                }
                _ if version == "tampered" => build("other").into(),
                _ => build(version).into(),
            };
            Reply::ok("application/octet-stream", body)
        });
        Self { site: site.await, version, data: tempfile::tempdir().unwrap() }
    }

    fn publish(&self, version: &'static str) {
        *lock(&self.version) = version;
    }

    fn options(&self, toml: &str) -> Options {
        let url = self.site.url("/");
        let sources = format!("ytdlp_release_url = '{url}'\ndeno_release_url = '{url}'");
        options(&format!("{toml}\n{sources}\npip_args = ['--isolated', '--no-cache-dir', '-i', '{url}']"))
    }

    fn engine(&self, toml: &str) -> Ytdlp {
        Ytdlp::new(self.options(toml), self.data.path(), open_rule()).unwrap()
    }

    fn fetches(&self, of: &str) -> usize {
        self.site.requests().iter().filter(|head| head.lines().next().unwrap().contains(of)).count()
    }

    fn installs(&self) -> usize {
        let entries = fs::read_dir(self.data.path().join("ytdlp/installs")).unwrap();
        entries.filter(|entry| entry.as_ref().unwrap().path().is_dir()).count()
    }
}

fn version_of(engine: &Ytdlp) -> String {
    let mut welcome = Message::default();
    engine.describe(&mut welcome);
    welcome.str("yt_dlp_version").unwrap_or_default().into()
}

fn write_program(path: &Path, text: &str) {
    fs::write(path, text).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[tokio::test]
async fn the_first_start_installs_once_with_pip_while_jobs_wait_and_later_updates() {
    if is_isolated().await {
        let (publisher, site) = (Publisher::new("1.0").await, Site::new(plain_pages).await);
        let (one, other, job) = (publisher.engine(""), publisher.engine(""), site.job("/a"));
        let (first, second) = tokio::join!(one.resolve(&job), other.resolve(&job));
        assert_eq!(first.media(), second.media());
        assert_eq!((publisher.fetches(".whl"), publisher.installs()), (1, 1));

        publisher.publish("3.0");
        let engine = publisher.engine("update_interval = '100ms'");
        engine.start();
        until("it is updated", || version_of(&engine) == "3.0").await;
        // Its install is in use, so it has been left alone.
        assert_eq!((version_of(&one), publisher.installs()), ("1.0".into(), 2));
    }
}

#[tokio::test]
async fn without_python_jobs_are_told_what_to_install_and_install_fetches_it() {
    if is_isolated().await {
        fs::remove_file(isolated_path().join("python3")).unwrap();
        let (publisher, site) = (Publisher::new("1.0").await, Site::new(plain_pages).await);
        let (options, data) = (publisher.options(""), publisher.data.path());
        assert!(publisher.engine("").resolve(&site.job("/a")).await.pass().contains("meshdog install"));
        assert!(inspect(&options, data).await.unwrap_err().to_string().contains("meshdog install"));
        assert!(ensure_installed(&publisher.options("manage = false"), data).await.is_err());
        assert_eq!(publisher.site.traffic().connections, 0);

        let report = ensure_installed(&options, data).await.unwrap();
        assert!(report.is_managed && report.path.starts_with(data) && report.js_runtime.is_some());
        assert!(report.path.with_file_name("deno").exists());
        assert_eq!(ensure_installed(&options, data).await.unwrap().path, report.path);
        publisher.engine("").resolve(&site.job("/a")).await.media();
    }
}

#[tokio::test]
async fn a_tampered_or_interrupted_download_leaves_nothing_in_use() {
    if is_isolated().await {
        let publisher = Publisher::new("tampered").await;
        let (options, data) = (publisher.options("installer = 'standalone'"), publisher.data.path());
        let error = ensure_installed(&options, data).await.unwrap_err();
        assert!(format!("{error:#}").contains("does not match its published checksum"), "{error:#}");
        assert_eq!(publisher.installs(), 0);

        publisher.publish("stalled");
        tokio::select! {
            outcome = ensure_installed(&options, data) => panic!("{outcome:?}"),
            () = publisher.site.stalled(1) => {}
        }
        assert!(inspect(&options, data).await.is_err());
        publisher.publish("1.0");
        assert_eq!(ensure_installed(&options, data).await.unwrap().version, "1.0");
        assert_eq!(publisher.installs(), 1);
    }
}

#[tokio::test]
async fn an_update_drops_no_job_and_a_faulty_one_is_not_used() {
    if is_isolated().await {
        let (publisher, site) = (Publisher::new("1.0").await, Site::new(plain_pages).await);
        let engine = publisher.engine("installer = 'standalone'\nupdate_interval = '100ms'");
        let resolve = async || engine.resolve(&site.job("/a")).await.media();
        resolve().await;
        for faulty in ["2.0", "2.1"] {
            publisher.publish(faulty);
            // The second fetch shows that the first has been judged.
            let enough = publisher.fetches("/yt-dlp_") + 2;
            while publisher.fetches("/yt-dlp_") < enough {
                resolve().await;
                assert_eq!(version_of(&engine), "1.0");
            }
        }
        publisher.publish("3.0");
        while version_of(&engine) != "3.0" || publisher.installs() > 1 {
            resolve().await;
        }
        assert_eq!(publisher.fetches(".zip "), 1);
    }
}

#[tokio::test]
async fn the_wrapper_is_never_run_as_ytdlp() {
    if is_isolated().await {
        let (data, wrapper) = (tempfile::tempdir().unwrap(), isolated_path().join("yt-dlp"));
        write_program(&wrapper, "#!/bin/sh\necho '<meshdog-ytdlp: a wrapper, not the original>' >\"$0.ran\"\n");
        let error = inspect(&options(""), data.path()).await.unwrap_err();
        assert!(error.to_string().contains("no yt-dlp was found"), "{error}");
        let named = options(&format!("path = '{}'", wrapper.display()));
        assert!(inspect(&named, data.path()).await.unwrap_err().to_string().contains("wrapper"));
        assert!(!wrapper.with_extension("ran").exists());
    }
}

#[tokio::test]
async fn a_ytdlp_on_path_is_used_unless_it_is_too_old_to_be_a_worker() {
    if is_isolated().await {
        let (publisher, on_path) = (Publisher::new("1.0").await, isolated_path().join("yt-dlp"));
        let (options, data) = (publisher.options("installer = 'standalone'"), publisher.data.path());
        write_program(&on_path, &build("0.9"));
        assert_eq!(inspect(&options, data).await.unwrap().path, on_path);
        write_program(&on_path, "#!/bin/sh\necho 'no such option: --plugin-dirs' >&2; exit 2\n");
        assert!(inspect(&options, data).await.unwrap_err().to_string().contains("no such option"));
        assert_eq!(ensure_installed(&options, data).await.unwrap().version, "1.0");
    }
}
