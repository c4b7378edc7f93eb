//! Pages that yt-dlp's own generic extractor reads.

use crate::rig::*;
use meshdog_core::protocol::reason;
use meshdog_core::video::{Fragment, Job, Media, TrackKind};
use meshdog_core::{Engine, Message};
use meshdog_engine_common::testkit::{Expect, Reply, Site};
use serde_json::json;

const HLS: &str = "application/vnd.apple.mpegurl";
const SEGMENTS: &str = "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\na.ts\n#EXT-X-ENDLIST\n";
const MASTER: &str = r#"#EXTM3U
#EXT-X-STREAM-INF:BANDWIDTH=1000,RESOLUTION=640x360,CODECS="avc1.4d401e,mp4a.40.2"
360.m3u8
#EXT-X-STREAM-INF:BANDWIDTH=9000,RESOLUTION=1920x1080,CODECS="avc1.640028,mp4a.40.2"
1080.m3u8
"#;
const SPLIT: &str = r#"#EXTM3U
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="en",URI="sound.m3u8"
#EXT-X-STREAM-INF:BANDWIDTH=1000,RESOLUTION=1280x720,CODECS="avc1.4d401e,mp4a.40.2",AUDIO="a"
720.m3u8
"#;
const DASH: &str = r#"<?xml version="1.0"?>
<MPD xmlns="urn:mpeg:dash:schema:mpd:2011" mediaPresentationDuration="PT8S"><Period>
<AdaptationSet mimeType="video/mp4"><SegmentTemplate media="v$Number$.m4s" duration="4"/>
<Representation id="v" codecs="avc1.4d401e" width="1280" height="720" bandwidth="9"/></AdaptationSet>
<AdaptationSet mimeType="audio/mp4"><SegmentTemplate media="a$Number$.m4s" duration="4"/>
<Representation id="a" codecs="mp4a.40.2" bandwidth="1"/></AdaptationSet></Period></MPD>"#;

async fn site() -> Site {
    Site::new(|path, head| match path {
        "/signed" => video_page("/a.mp4?expire=1900000000"),
        "/master.m3u8" => Reply::ok(HLS, MASTER),
        "/split.m3u8" => Reply::ok(HLS, SPLIT),
        "/unnamed.m3u8" => Reply::ok(HLS, SPLIT.replace(r#"CODECS="avc1.4d401e,mp4a.40.2","#, "")),
        "/film.mpd" => Reply::ok("application/dash+xml", DASH),
        "/several" => Reply::ok("text/html", "<html><video src=/1.mp4></video><video src=/2.mp4></video>"),
        "/text" => Reply::ok("text/html", "<html><title>Only words</title></html>"),
        "/endless" => Reply::Endless("text/html", b"<html> "),
        "/gone" => Reply::status(404),
        _ if path.ends_with(".m3u8") => Reply::ok(HLS, SEGMENTS),
        _ => plain_pages(path, head),
    })
    .await
}

#[tokio::test]
async fn a_page_of_unknown_codec_and_height_resolves_for_both_players() {
    let rig = Rig::new("").await;
    let site = site().await;
    let expected = Media {
        url: site.url("/a.mp4?expire=1900000000"),
        config: Some("default".into()),
        container: Some("mp4".into()),
        protocol: Some("http".into()),
        title: Some("A (1)".into()),
        ..Media::default()
    };
    for job in [site.job("/signed"), site.unity_job("/signed")] {
        let job = Job { selector: Some(VRCHAT.into()), max_height: Some(1080), ..job };
        assert_eq!(Media { expires_at: None, ..rig.resolve(job).await.media() }, expected);
    }
    let mut welcome = Message::default();
    rig.engine.describe(&mut welcome);
    assert!(welcome.str("yt_dlp_version").unwrap().starts_with("20"));
}

#[tokio::test]
async fn a_playlist_gives_the_tallest_variant_within_the_cap() {
    let rig = Rig::new("").await;
    let site = site().await;
    for (max_height, height) in [(None, 1080), (Some(1080), 1080), (Some(720), 360)] {
        let media = rig.resolve(Job { max_height, ..site.job("/master.m3u8") }).await.media();
        assert_eq!((media.url, media.height), (site.url(&format!("/{height}.m3u8")), Some(height)));
        let names = [media.protocol, media.video_codec, media.audio_codec].map(Option::unwrap);
        assert_eq!(names, ["hls", "h264", "aac"]);
    }
}

#[tokio::test]
async fn separate_sound_needs_a_gateway_and_only_a_caller_with_no_fallback_gets_the_manifest() {
    let rig = Rig::new("").await;
    let site = site().await;
    for (path, protocol) in [("/split.m3u8", "hls"), ("/unnamed.m3u8", "hls"), ("/film.mpd", "dash")] {
        let job = Job { selector: Some(VRCHAT.into()), ..site.job(path) };
        let manifest = rig.resolve(job.clone()).await.tracks().otherwise.media();
        assert_eq!((manifest.url, manifest.height), (site.url(path), Some(720)));
        assert_eq!(manifest.protocol.unwrap(), protocol);

        let tracks = rig.resolve(Job { is_patient: false, ..job }).await.tracks();
        assert!(tracks.sound.is_some(), "{path}");
        assert!(tracks.otherwise.refusal(reason::ALL_CONFIGS_FAILED).contains("with sound"), "{path}");
        rig.resolve(site.unity_job(path)).await.refusal(reason::UNITY_UNSUPPORTED_FORMAT);
    }
}

#[tokio::test]
async fn dash_tracks_list_their_fragments() {
    let rig = Rig::new("").await;
    let site = site().await;
    let main = rig.resolve(site.job("/film.mpd")).await.tracks().main;
    let fragments = ["v1.m4s", "v2.m4s"].map(|url| Fragment { url: url.into(), seconds: Some(4.0) });
    assert_eq!((main.url, main.kind), (site.url("/"), TrackKind::Fragments(fragments.into())));
}

#[tokio::test]
async fn a_list_gives_its_first_video_and_the_rest_are_not_fetched() {
    let rig = Rig::new("").await;
    let site = site().await;
    assert_eq!(rig.resolve(site.job("/several")).await.media().url, site.url("/1.mp4"));
    let entries = ["/first", "/second"].map(|path| json!({"_type": "url", "url": site.url(path)}));
    let list = scripted(json!({"_type": "playlist", "entries": entries})).await;
    assert_eq!(rig.resolve(list.job("/scripted")).await.media().url, site.url("/first.mp4"));
    assert!(!site.requests().concat().contains("/second"));
}

#[tokio::test]
async fn a_page_without_video_is_passed_on_and_a_failure_is_explained() {
    let rig = Rig::new("").await;
    let site = site().await;
    rig.resolve(site.job("/text")).await.pass();
    for (path, cause) in [("/gone", "HTTP Error 404"), ("/endless", "larger than 32 MiB")] {
        let message = rig.resolve(site.job(path)).await.refusal(reason::ALL_CONFIGS_FAILED);
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(rig.started().len(), 1);
}

#[tokio::test]
async fn a_selector_or_url_is_never_an_option() {
    let rig = Rig::new("").await;
    let site = site().await;
    for selector in ["--version", "-", "best[", "b\n{\"url\": 1}"] {
        let job = Job { selector: Some(selector.into()), ..site.job("/a") };
        rig.resolve(job).await.refusal(reason::ALL_CONFIGS_FAILED);
    }
    assert_eq!(rig.resolve(site.job("/a? --version")).await.media().url, site.url("/a.mp4"));
    assert_eq!(rig.started().len(), 1);
}
