//! Callers that want what `yt-dlp -J` prints.

use crate::rig::*;
use meshdog_core::protocol::reason;
use meshdog_core::video::Job;
use meshdog_engine_common::testkit::{Expect, Site, is_cached};
use serde_json::{Value, json};
use std::fs;
use tokio::process::Command;

const MPV: &str = "--no-warnings -J --flat-playlist --sub-format ass/srt/best --format bestvideo+bestaudio/best \
                   --sub-langs all --write-srt --no-playlist";
const RESONITE: &str =
    "--js-runtimes deno --flat-playlist -i -J -s --no-playlist --extractor-args youtube:player_client=default";

async fn video() -> Site {
    let format = |id: &str, height: u32, vcodec, acodec| {
        let url = format!("http://127.0.0.1/{id}.mp4");
        json!({"format_id": id, "url": url, "height": height, "vcodec": vcodec, "acodec": acodec})
    };
    let formats = [format("a", 0, "none", "aac"), format("w", 360, "h264", "aac"), format("v", 720, "h264", "none")];
    let subtitles = json!({"de": [{"url": "http://127.0.0.1/de.srt"}]});
    scripted(json!({"title": "Grüße \u{1f3b5}", "formats": formats, "subtitles": subtitles})).await
}

fn call(site: &Site, arguments: &str) -> Job {
    Job { dump_json: Some(arguments.split(' ').map(Into::into).collect()), ..site.job("/scripted") }
}

/// Without the time, and the browser version that each yt-dlp picks at random.
fn steady(mut value: Value) -> Value {
    match &mut value {
        Value::Object(fields) => {
            for (name, it) in fields {
                *it = if matches!(&**name, "epoch" | "User-Agent") { Value::Null } else { steady(it.take()) };
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|it| *it = steady(it.take())),
        _ => {}
    }
    value
}

async fn assert_same_as_stock(rig: &Rig, job: Job) -> Value {
    let mut stock = Command::new(rig.folder.path().join("yt-dlp"));
    let stock = stock.args(job.dump_json.as_ref().unwrap()).arg(job.url.as_str()).output().await.unwrap();
    let media = rig.resolve(job).await.media();
    assert!(!is_cached(&media));
    let ours = steady(serde_json::from_str(&media.extra.str("json").unwrap()).unwrap());
    assert_eq!(ours, steady(serde_json::from_slice(&stock.stdout).unwrap()));
    ours
}

#[tokio::test]
async fn a_video_and_a_playlist_give_the_same_json_as_yt_dlp_alone() {
    let rig = Rig::new("").await;
    let video = video().await;
    let entry = json!({"_type": "url", "url": video.url("/scripted")});
    let other = json!({"_type": "url", "url": video.url("/scripted?other")});
    let playlist = scripted(json!({"_type": "playlist", "entries": [entry, other]})).await;
    for job in [call(&video, MPV), call(&video, RESONITE), call(&playlist, MPV), call(&playlist, "-J")] {
        assert_same_as_stock(&rig, job).await;
    }
    assert_eq!(rig.resolve(video.job("/scripted")).await.without_gateway().media().height, Some(360));
}

#[tokio::test]
async fn the_users_own_config_is_honoured_or_the_call_is_refused() {
    let rig = Rig::new("").await;
    let site = video().await;
    let file = rig.folder.path().join("config/yt-dlp/config");
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    rig.resolve(call(&site, "-J")).await.media();

    fs::write(&file, "-f w -o videos/%(id)s.%(ext)s --embed-metadata --embed-subs --no-mtime -N 4").unwrap();
    assert_eq!(assert_same_as_stock(&rig, call(&site, "-J")).await["format_id"], "w");
    for unknown in ["--force-ipv4", "--parse-metadata id:title", "--no-simulate", "--username me", "--no-such-option"] {
        fs::write(&file, unknown).unwrap();
        assert!(
            rig.resolve(call(&site, "-J")).await.refusal(reason::ALL_CONFIGS_FAILED).contains("config"),
            "{unknown}"
        );
        rig.resolve(call(&site, "-J --ignore-config")).await.media();
    }
}

#[tokio::test]
async fn a_call_that_fails_or_could_do_more_than_print_is_refused() {
    let rig = Rig::new("").await;
    let site = video().await;
    for arguments in ["-J --exec true", "-J --no-simulate", "-J --js-runtimes deno:deno", "-J -a list", "-s"] {
        rig.resolve(call(&site, arguments)).await.refusal(reason::ALL_CONFIGS_FAILED);
    }
    assert_eq!(site.traffic().connections, 0);
    let gone = scripted(json!({"error": "It is gone"})).await;
    rig.resolve(call(&gone, RESONITE)).await.refusal(reason::ALL_CONFIGS_FAILED);
}
