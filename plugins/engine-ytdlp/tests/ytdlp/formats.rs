//! The choice among many formats, as a large site offers them.

use crate::rig::*;
use meshdog_core::protocol::reason;
use meshdog_core::video::{Job, Media};
use meshdog_engine_common::testkit::{Expect, Site};
use serde_json::{Value, json};

fn format(name: &str, height: Option<u32>, vcodec: &str, acodec: &str, channels: u32) -> Value {
    json!({
        "url": format!("http://127.0.0.1/{name}"), "ext": "mp4", "filesize": 5_000_000_000_u64,
        "height": height, "vcodec": vcodec, "acodec": acodec, "audio_channels": channels,
    })
}

async fn large_site() -> Site {
    scripted(json!({"formats": [
        format("sound", None, "none", "mp4a.40.2", 2),
        format("small", Some(360), "avc1.42001E", "mp4a.40.2", 2),
        format("surround", Some(480), "avc1.42001E", "mp4a.40.2", 6),
        format("modern", Some(720), "av01.0.05M.08", "ec-3", 2),
        format("silent", Some(2160), "avc1.640033", "none", 0),
    ]}))
    .await
}

#[tokio::test]
async fn every_field_is_filled_in() {
    let rig = Rig::new("").await;
    let site = large_site().await;
    let expected = Media {
        url: "http://127.0.0.1/modern".into(),
        config: Some("default".into()),
        container: Some("mp4".into()),
        video_codec: Some("av1".into()),
        audio_codec: Some("eac3".into()),
        protocol: Some("http".into()),
        audio_channels: Some(2),
        bytes_estimate: Some(5_000_000_000),
        height: Some(720),
        title: Some("scripted".into()),
        ..Media::default()
    };
    assert_eq!(rig.resolve(site.job("/scripted")).await.without_gateway().media(), expected);
}

#[tokio::test]
async fn the_selector_is_followed_unless_it_picks_silence() {
    let rig = Rig::new("").await;
    let site = large_site().await;
    for (selector, name) in [
        ("worst", "small"),
        ("bestaudio/best", "sound"),
        ("best[vcodec^=avc]", "surround"),
        ("bestvideo", "modern"),
        ("bv+ba", "modern"),
        ("bv*[height<=480]+ba", "surround"),
    ] {
        let job = Job { selector: Some(selector.into()), ..site.job("/scripted") };
        let url = rig.resolve(job).await.without_gateway().media().url;
        assert_eq!(url, format!("http://127.0.0.1/{name}"), "{selector}");
    }
}

#[tokio::test]
async fn an_answer_always_keeps_to_the_limits_of_its_job() {
    let rig = Rig::new("").await;
    let site = large_site().await;
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..60 {
        let mut job = site.job("/scripted");
        job.codecs.retain(|codec| matches!(&**codec, "h264" | "aac") || random.bool());
        job.max_height = Some(random.u32(360..2400));
        job.max_audio_channels = random.u32(2..8);
        job.selector = random.choice([VRCHAT, "b*", "bv*+ba", "all"]).map(Into::into);
        let media = rig.resolve(job.clone()).await.without_gateway().media();
        assert!(media.height.unwrap() <= job.max_height.unwrap(), "{job:?}");
        assert!(media.audio_channels.unwrap() <= job.max_audio_channels, "{job:?}");
        let codecs = [media.video_codec, media.audio_codec].map(Option::unwrap);
        assert!(codecs.iter().all(|codec| job.codecs.contains(codec)), "{job:?}");
    }
}

#[tokio::test]
async fn the_sound_alone_is_no_answer_for_a_video() {
    let rig = Rig::new("").await;
    let site = large_site().await;
    let job = Job { max_height: Some(240), ..site.job("/scripted") };
    assert!(rig.resolve(job).await.refusal(reason::ALL_CONFIGS_FAILED).contains("360p http h264 aac"));
}

#[tokio::test]
async fn a_song_and_a_silent_film_resolve() {
    let rig = Rig::new("").await;
    for only in [format("song", None, "none", "mp3", 2), format("film", Some(360), "h264", "none", 0)] {
        let site = scripted(json!({"formats": [only]})).await;
        let job = Job { selector: Some(VRCHAT.into()), ..site.job("/scripted") };
        assert_eq!(rig.resolve(job).await.media().url, only["url"]);
    }
}

#[tokio::test]
async fn the_default_codec_list_gives_neither_silence_nor_less_than_yt_dlp_would() {
    let rig = Rig::new("").await;
    let small = || format("small", Some(360), "h264", "aac", 2);
    let silent = || format("silent", Some(1080), "h264", "none", 0);
    for (case, formats, expected) in [
        ("mp3 beside a silent stream", [format("mp3", Some(360), "h264", "mp3", 2), silent()], "mp3"),
        ("opus beside a silent stream", [format("opus", Some(360), "h264", "opus", 2), silent()], "opus"),
        ("taller, with FLAC", [small(), format("flac", Some(720), "h264", "flac", 2)], "flac"),
        ("taller, in AV1", [small(), format("av1", Some(720), "av01", "aac", 2)], "av1"),
        ("as tall, and many cannot decode it", [small(), format("av1", Some(360), "av01", "aac", 2)], "small"),
    ] {
        let site = scripted(json!({"formats": formats})).await;
        let job = Job { selector: Some(VRCHAT.into()), ..site.unity_job("/scripted") };
        let url = rig.resolve(job).await.without_gateway().media().url;
        assert_eq!(url, format!("http://127.0.0.1/{expected}"), "{case}");
    }
}

#[tokio::test]
async fn a_video_with_sound_is_refused_sooner_than_given_without() {
    let rig = Rig::new("").await;
    let formats = [format("mp3", Some(360), "h264", "mp3", 2), format("silent", Some(720), "h264", "none", 0)];
    let site = scripted(json!({"formats": formats})).await;
    for selector in [None, Some(VRCHAT.into()), Some("bestvideo".into())] {
        let job = Job { selector, codecs: vec!["h264".into(), "aac".into()], ..site.job("/scripted") };
        rig.resolve(job).await.refusal(reason::ALL_CONFIGS_FAILED);
    }
}
