//! Finding, installing and updating yt-dlp.

use crate::publisher::*;
use crate::rig::*;
use meshdog_core::Engine;
use meshdog_core::protocol::reason;
use meshdog_engine_common::testkit::{Expect, Site};
use meshdog_engine_ytdlp::{ensure_installed, inspect};
use std::fs;
use tokio::process::Command;

#[tokio::test]
async fn the_first_start_installs_once_with_pip_while_patient_jobs_wait_and_later_updates() {
    if is_isolated().await {
        let publisher = Publisher::new("1.0").await;
        let site = Site::new(plain_pages).await;
        let one = publisher.engine("");
        let other = publisher.engine("");
        let job = site.job("/a");
        let (first, second) = tokio::join!(one.resolve(&job), other.resolve(&job));
        assert_eq!(first.media().url, second.media().url);
        assert_eq!((publisher.fetches("/yt_dlp-"), publisher.installs()), (1, 1));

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
        let publisher = Publisher::new("1.0").await;
        let site = Site::new(plain_pages).await;
        let options = publisher.options("");
        let data = publisher.data.path();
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
        let options = publisher.options("installer = 'standalone'");
        let data = publisher.data.path();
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
        let publisher = Publisher::new("1.0").await;
        let site = Site::new(plain_pages).await;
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
        let data = tempfile::tempdir().unwrap();
        let wrapper = isolated_path().join("yt-dlp");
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
        let publisher = Publisher::new("1.0").await;
        let on_path = isolated_path().join("yt-dlp");
        let options = publisher.options("installer = 'standalone'");
        let data = publisher.data.path();
        write_program(&on_path, &build("0.9"));
        assert_eq!(inspect(&options, data).await.unwrap().path, on_path);
        write_program(&on_path, "#!/bin/sh\necho 'no such option: --plugin-dirs' >&2; exit 2\n");
        assert!(inspect(&options, data).await.unwrap_err().to_string().contains("no such option"));
        assert_eq!(ensure_installed(&options, data).await.unwrap().version, "1.0");
    }
}

#[tokio::test]
async fn a_caller_with_an_original_does_not_wait_for_an_install() {
    if is_isolated().await {
        let publisher = Publisher::new("stalled").await;
        let site = Site::new(plain_pages).await;
        let engine = publisher.engine("installer = 'standalone'\nstart_wait = '10m'");
        for _ in 0..2 {
            let message = engine.resolve(&impatient(site.job("/a"))).await.refusal(reason::NODE_BUSY);
            assert!(message.contains("being installed"), "{message}");
            publisher.site.stalled(1).await;
        }
        let findings = publisher.doctor().await;
        assert!(findings.contains("in progress") && !findings.contains("Failure"), "{findings}");
        engine.stop().await;
        assert!(publisher.doctor().await.contains("no yt-dlp was found"));
    }
}

#[tokio::test]
async fn a_months_old_ytdlp_on_path_gives_way_to_a_managed_one() {
    if is_isolated().await {
        let publisher = Publisher::new("tampered").await;
        let site = Site::new(plain_pages).await;
        write_program(&isolated_path().join("yt-dlp"), &build("2024.08.06"));
        let findings = publisher.doctor().await;
        assert!(findings.contains("days old") && findings.contains("months old"), "{findings}");

        // While there is no better one, it serves only the callers that have no other.
        let toml = "installer = 'standalone'\nstart_wait = '10m'";
        let engine = publisher.engine(&format!("{toml}\nupdate_interval = '100ms'"));
        engine.resolve(&site.job("/a")).await.media();
        let message = engine.resolve(&impatient(site.job("/a"))).await.refusal(reason::NODE_BUSY);
        assert!(message.contains("months old"), "{message}");
        publisher.engine(&format!("{toml}\nmanage = false")).resolve(&impatient(site.job("/a"))).await.media();

        publisher.publish("1.0");
        until("it is replaced", || version_of(&engine) == "1.0").await;
        engine.resolve(&impatient(site.job("/a"))).await.media();
        let unmanaged = inspect(&publisher.options("manage = false"), publisher.data.path()).await;
        assert_eq!(unmanaged.unwrap().version, "1.0");
    }
}

#[tokio::test]
async fn a_ytdlp_on_path_that_cannot_impersonate_is_named_and_serves_until_a_managed_one_is_ready() {
    if is_isolated().await {
        let publisher = Publisher::new("stalled").await;
        let site = Site::new(plain_pages).await;
        let without_curl = "raise ImportError";
        fs::write(isolated_path().join("curl_cffi.py"), without_curl).unwrap();
        let script = build("0.9").replace("PRETEND_VERSION", "PYTHONPATH=${0%/*} PRETEND_VERSION");
        write_program(&isolated_path().join("yt-dlp"), &script);
        let findings = publisher.doctor().await;
        assert!(findings.contains("cannot impersonate") && findings.contains("Failure"), "{findings}");

        let toml = "installer = 'standalone'\nstart_wait = '10m'\nupdate_interval = '100ms'";
        let engine = publisher.engine(toml);
        engine.start();
        publisher.site.stalled(1).await;
        engine.resolve(&impatient(site.job("/a"))).await.media();
        engine.stop().await;

        publisher.publish("1.0");
        let engine = publisher.engine(toml);
        engine.start();
        until("it is replaced", || version_of(&engine) == "1.0").await;
    }
}

#[tokio::test]
async fn a_deleted_data_folder_is_repaired_while_running() {
    if is_isolated().await {
        let publisher = Publisher::new("1.0").await;
        let site = Site::new(plain_pages).await;
        let engine = publisher.engine("installer = 'standalone'");
        engine.resolve(&site.job("/a")).await.media();
        fs::remove_dir_all(publisher.data.path()).unwrap();
        publisher.publish("3.0");
        engine.resolve(&site.job("/b")).await.media();
        assert_eq!((version_of(&engine), publisher.installs()), ("3.0".into(), 1));
    }
}

/// Makes the folder that version 0.1.0 left: an environment without the optional packages, checked just now.
async fn install_as_first_released(publisher: &Publisher) {
    let home = publisher.data.path().join("ytdlp");
    let folder = home.join("installs/aB3dE6");
    let mut venv = Command::new("python3");
    assert!(venv.args(["-m", "venv"]).arg(&folder).output().await.unwrap().status.success());
    let mut pip = Command::new(folder.join("bin/pip"));
    pip.args(["install", "--isolated", "--no-cache-dir", "--disable-pip-version-check", "yt-dlp[default,deno]"]);
    assert!(pip.args(["-i", &publisher.site.url("/")]).output().await.unwrap().status.success());
    for (file, text) in [("installs/aB3dE6/in-use.lock", ""), ("checked", ""), ("current", "aB3dE6")] {
        fs::write(home.join(file), text).unwrap();
    }
}

#[tokio::test]
async fn an_install_from_the_first_release_serves_on_and_gains_the_optional_packages() {
    if is_isolated().await {
        let site = Site::new(plain_pages).await;
        for is_by_hand in [true, false] {
            let publisher = Publisher::new("1.0").await;
            install_as_first_released(&publisher).await;
            let engine = publisher.engine("");
            engine.resolve(&site.job("/a")).await.media();
            assert!(!publisher.has_package("curl_cffi"));
            if is_by_hand {
                ensure_installed(&publisher.options(""), publisher.data.path()).await.unwrap();
            } else {
                tokio::time::pause();
                tokio::time::advance(std::time::Duration::from_secs(30)).await;
                tokio::time::resume();
                until("it has the packages", || publisher.has_package("curl_cffi")).await;
            }
            assert!(publisher.has_package("curl_cffi"));
            assert_eq!(publisher.has_package("secretstorage"), !cfg!(target_os = "macos"));
            engine.resolve(&site.job("/b")).await.media();
            ensure_installed(&publisher.options(""), publisher.data.path()).await.unwrap();
            assert_eq!(publisher.installs(), 2);
        }
    }
}

#[tokio::test]
async fn a_system_with_no_build_of_the_optional_packages_still_gets_ytdlp() {
    if is_isolated().await {
        let publisher = Publisher::new(WITHOUT_OPTIONAL_PACKAGES).await;
        let report = ensure_installed(&publisher.options("installer = 'pip'"), publisher.data.path()).await;
        assert_eq!(report.unwrap().version, WITHOUT_OPTIONAL_PACKAGES);
        assert!(!publisher.has_package("curl_cffi"));
    }
}

#[tokio::test]
async fn advice_of_several_lines_from_python_is_passed_on_whole() {
    if is_isolated().await {
        let python = isolated_path().join("python3");
        fs::remove_file(&python).unwrap();
        let advice = "ensurepip is not\navailable.\n\n    apt install python3.11-venv\n\nFailing command: python3\n";
        write_program(&python, &format!("#!/bin/sh\n[ \"$2\" = -c ] && exit\necho '{advice}'\nexit 1\n"));
        let data = tempfile::tempdir().unwrap();
        let error = ensure_installed(&options("installer = 'pip'"), data.path()).await.unwrap_err();
        assert!(format!("{error:#}").contains("ensurepip is not available. apt install python3.11-venv"), "{error:#}");
    }
}
