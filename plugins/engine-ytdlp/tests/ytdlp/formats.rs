//! The choice among many formats, as a large site offers them.

use crate::rig::*;
use jiff::Timestamp;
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
    let (rig, site) = (Rig::new("").await, large_site().await);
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
        ..Media::default()
    };
    assert_eq!(rig.resolve(site.job("/scripted")).await.media(), expected);
}

#[tokio::test]
async fn the_selector_is_followed_unless_it_picks_silence() {
    let (rig, site) = (Rig::new("").await, large_site().await);
    for (selector, name) in [
        ("worst", "small"),
        ("bestaudio/best", "sound"),
        ("best[vcodec^=avc]", "surround"),
        ("bestvideo", "modern"),
        ("bv+ba", "modern"),
        ("bv*[height<=480]+ba", "surround"),
    ] {
        let job = Job { selector: Some(selector.into()), ..site.job("/scripted") };
        let url = rig.resolve(job).await.media().url;
        assert_eq!(url, format!("http://127.0.0.1/{name}"), "{selector}");
    }
}

#[tokio::test]
async fn an_answer_always_keeps_to_the_limits_of_its_job() {
    let (rig, site) = (Rig::new("").await, large_site().await);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..60 {
        let mut job = site.job("/scripted");
        job.codecs.retain(|codec| matches!(&**codec, "h264" | "aac") || random.bool());
        (job.max_height, job.max_audio_channels) = (Some(random.u32(360..2400)), random.u32(2..9));
        job.selector = random.choice([VRCHAT, "b*", "bv*+ba", "all"]).map(Into::into);
        let media = rig.resolve(job.clone()).await.media();
        assert!(media.height.unwrap() <= job.max_height.unwrap(), "{job:?}");
        assert!(media.audio_channels.unwrap() <= job.max_audio_channels, "{job:?}");
        let codecs = [media.video_codec, media.audio_codec].map(Option::unwrap);
        assert!(codecs.iter().all(|codec| job.codecs.contains(codec)), "{job:?}");
    }
}

#[tokio::test]
async fn the_sound_alone_is_no_answer_for_a_video() {
    let (rig, site) = (Rig::new("").await, large_site().await);
    let job = Job { max_height: Some(240), ..site.job("/scripted") };
    assert!(rig.resolve(job).await.refusal(reason::ALL_CONFIGS_FAILED).contains("360p http h264 aac"));
}

#[tokio::test]
async fn a_song_and_a_silent_film_resolve() {
    let rig = Rig::new("").await;
    for (only, is_warned) in
        [(format("a", None, "none", "mp3", 2), false), (format("a", Some(360), "h264", "none", 0), true)]
    {
        let site = scripted(json!({"formats": [only]})).await;
        let job = Job { selector: Some(VRCHAT.into()), ..site.job("/scripted") };
        let (outcome, warnings) = rig.resolve_logged(job).await;
        assert_eq!(outcome.media().url, "http://127.0.0.1/a");
        assert_eq!(warnings.contains("sound"), is_warned);
    }
}

#[tokio::test]
async fn a_live_url_is_kept_only_briefly() {
    let url = "http://127.0.0.1/live.m3u8?expire=9000000000";
    let (rig, site) = (Rig::new("").await, scripted(json!({"url": url, "is_live": true})).await);
    let before = Timestamp::now().as_second();
    let end = rig.resolve(site.job("/scripted")).await.media().expires_at.unwrap().as_second();
    assert!((before..=Timestamp::now().as_second()).contains(&(end - 60)));
}
