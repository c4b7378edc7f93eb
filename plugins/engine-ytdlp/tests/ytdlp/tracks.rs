//! The choice of a picture and a sound to be joined.

use crate::rig::*;
use meshdog_core::protocol::reason;
use meshdog_core::video::{Job, Media, Outcome, TrackKind};
use meshdog_engine_common::testkit::{Expect, Site, is_cached};
use serde_json::{Value, json};

fn format(id: &str, fields: Value) -> Value {
    let url = format!("http://127.0.0.1/{id}?expire=9000000000");
    with(json!({"format_id": id, "url": url, "ext": "mp4", "filesize": 10}), fields)
}

fn with(mut format: Value, mut fields: Value) -> Value {
    format.as_object_mut().unwrap().append(fields.as_object_mut().unwrap());
    format
}

fn picture(codec: &str, height: u32) -> Value {
    let fields = json!({"vcodec": codec, "acodec": "none", "height": height, "width": height * 16 / 9});
    format(&format!("{codec}-{height}"), fields)
}

fn whole(codec: &str, height: u32) -> Value {
    with(picture(codec, height), json!({"format_id": format!("whole-{height}"), "acodec": "aac"}))
}

fn sound(id: &str, fields: Value) -> Value {
    with(format(id, json!({"vcodec": "none", "acodec": "aac", "ext": "m4a", "audio_channels": 2})), fields)
}

/// As YouTube offers them: the original sound is not the one with the most bits.
fn many_formats() -> Vec<Value> {
    let original = |id, fields| with(sound(id, json!({"language": "ja", "language_preference": 10})), fields);
    vec![
        with(whole("h264", 360), json!({"language": "ja"})),
        picture("h264", 360),
        picture("h264", 720),
        picture("h264", 1080),
        picture("vp9", 1080),
        picture("vp9", 1440),
        picture("av1", 1440),
        with(picture("vp9", 2160), json!({"dynamic_range": "HDR10"})),
        original("ja-aac", json!({"abr": 128})),
        original("ja-aac-drc", json!({"abr": 129})),
        original("ja-opus", json!({"abr": 160, "acodec": "opus", "ext": "webm"})),
        sound("de-aac", json!({"abr": 256, "language": "de-DE", "language_preference": -1})),
    ]
}

async fn offering(formats: Vec<Value>) -> Site {
    scripted(json!({"formats": formats})).await
}

fn vrchat(site: &Site, height: u32) -> Job {
    let selector = VRCHAT.replace("1080", &height.to_string());
    Job { selector: Some(selector), ..site.job("/scripted") }
}

/// The ids of the tracks, or the height of a stream that is given untouched.
fn chosen(outcome: Outcome) -> String {
    match outcome {
        Outcome::Tracks(tracks) => tracks.formats().join("+"),
        other => format!("{}p", other.media().height.unwrap()),
    }
}

#[tokio::test]
async fn the_tallest_h264_picture_within_the_request_gets_the_original_sound() {
    let rig = Rig::new("").await;
    let site = offering(many_formats()).await;
    for (height, expected) in [(4320, "h264-1080+ja-aac"), (720, "h264-720+ja-aac"), (480, "360p")] {
        assert_eq!(chosen(rig.resolve(vrchat(&site, height)).await), expected);
    }
    assert_eq!(chosen(rig.resolve(site.unity_job("/scripted")).await), "h264-1080+ja-aac");
}

#[tokio::test]
async fn tracks_say_what_they_add_up_to_and_what_is_left_without_them() {
    let rig = Rig::new("").await;
    let extras = json!({"downloader_options": {"http_chunk_size": 1024}, "available_at": 8_000_000_000_u64});
    let site = offering(vec![whole("h264", 360), with(picture("h264", 720), extras), sound("aac", json!({}))]).await;
    let tracks = rig.resolve(vrchat(&site, 1080)).await.tracks();
    assert_eq!(tracks.video_id, "Scripted:scripted");
    assert_eq!((tracks.main.kind, tracks.main.chunk_size), (TrackKind::File, Some(1024)));
    assert!(tracks.main.headers.iter().any(|(name, _)| name == "User-Agent"));
    let media = tracks.media;
    assert!(is_cached(&media));
    assert_eq!((media.height, media.audio_channels, media.bytes_estimate), (Some(720), Some(2), Some(20)));
    assert_eq!(media.available_at.unwrap().as_second(), 8_000_000_000);
    assert_eq!(tracks.otherwise.media().height, Some(360));
}

#[tokio::test]
async fn other_pictures_are_joined_only_where_that_is_a_gain() {
    let rig = Rig::new("").await;
    let tall = |fields| with(picture("h264", 1080), fields);
    for (case, pictures, expected) in [
        ("no H.264", [picture("vp9", 720), picture("av1", 720)], "vp9-720+sound"),
        ("only the whole stream is H.264", [whole("h264", 360), picture("vp9", 1080)], "360p"),
        ("H.264 as tall as a whole AV1", [whole("av1", 720), picture("h264", 720)], "h264-720+sound"),
        ("H.264 lower than a whole AV1", [whole("av1", 1080), picture("h264", 720)], "1080p"),
        ("HDR", [picture("h264", 720), tall(json!({"dynamic_range": "HLG"}))], "h264-720+sound"),
        ("damaged", [picture("h264", 720), tall(json!({"preference": -10}))], "h264-720+sound"),
        ("DRM", [picture("h264", 720), tall(json!({"has_drm": true}))], "h264-720+sound"),
        ("perhaps DRM", [picture("h264", 720), tall(json!({"has_drm": "maybe"}))], "h264-720+sound"),
    ] {
        let site = offering([&pictures[..], &[sound("sound", json!({}))]].concat()).await;
        assert_eq!(chosen(rig.resolve(vrchat(&site, 1080)).await), expected, "{case}");
    }
}

#[tokio::test]
async fn a_video_that_has_only_drm_is_refused() {
    let rig = Rig::new("args = '--allow-unplayable-formats'").await;
    let site = offering(vec![with(whole("h264", 720), json!({"has_drm": true}))]).await;
    assert!(rig.resolve(vrchat(&site, 1080)).await.refusal(reason::ALL_CONFIGS_FAILED).contains("DRM"));
}

#[tokio::test]
async fn config_can_prefer_codecs_a_language_and_a_height() {
    let site = offering(many_formats()).await;
    for (prefer, height, expected) in [
        ("codecs = ['AV1', 'vp9', 'h264']", 4320, "av1-1440+ja-aac"),
        ("language = 'DE'", 360, "h264-360+de-aac"),
        ("language = 'fr', max_height = 720", 1080, "h264-720+ja-aac"),
        ("max_height = 144", 1080, "360p"),
    ] {
        let rig = Rig::new(&format!("prefer = {{ {prefer} }}")).await;
        assert_eq!(chosen(rig.resolve(vrchat(&site, height)).await), expected, "{prefer}");
    }
}

#[tokio::test]
async fn a_selector_that_names_formats_is_obeyed_and_never_silent() {
    let rig = Rig::new("").await;
    let site = offering(many_formats()).await;
    for (selector, expected) in [
        ("whole-360", "360p"),
        ("vp9-1080+de-aac", "vp9-1080+de-aac"),
        ("de-aac+vp9-1080", "vp9-1080+de-aac"),
        ("h264-720", "h264-720+ja-aac"),
    ] {
        let job = Job { selector: Some(selector.into()), ..site.job("/scripted") };
        assert_eq!(chosen(rig.resolve(job).await), expected, "{selector}");
    }
}

#[tokio::test]
async fn pinned_formats_are_given_exactly_or_refused() {
    let rig = Rig::new("").await;
    let site = offering(many_formats()).await;
    let pinned = |formats: &str| Job { formats: formats.split('+').map(Into::into).collect(), ..site.job("/scripted") };
    for formats in ["vp9-1080+de-aac", "whole-360"] {
        assert_eq!(chosen(rig.resolve(pinned(formats)).await), formats);
    }
    rig.resolve(pinned("h264-720+gone")).await.refusal(reason::ALL_CONFIGS_FAILED);
}

#[tokio::test]
async fn any_offer_gives_picture_and_sound_within_the_request_or_a_refusal() {
    let rig = Rig::new("").await;
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..60 {
        let mut formats = many_formats();
        formats.retain(|_| random.bool());
        formats.extend([picture("av1", 480), sound("spare", json!({"acodec": "opus"}))]);
        let site = offering(formats.clone()).await;
        let height = random.u32(300..2400);
        let usual = if random.bool() { site.job("/scripted") } else { site.unity_job("/scripted") };
        let mut outcome = rig.resolve(Job { max_height: Some(height), ..usual }).await;
        let is_right = |media: &Media| media.audio_codec.is_some() && media.height.unwrap() <= height;
        if let Outcome::Tracks(tracks) = outcome {
            assert!(is_right(&tracks.media), "{height} {formats:?}");
            outcome = tracks.otherwise;
        }
        match outcome {
            Outcome::Resolved(media) => assert!(is_right(&media), "{height} {formats:?}"),
            other => assert!(other.refusal(reason::ALL_CONFIGS_FAILED).contains("No single stream")),
        }
    }
}
