use crate::layouts::*;
use crate::player::*;
use crate::rig::*;
use crate::site::Mishap;
use meshdog_core::video::{Job, Player, Tracks};
use std::time::Duration;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

#[tokio::test]
async fn each_layout_gives_every_frame_once_and_in_step() {
    for (name, offer) in LAYOUTS {
        let rig = Rig::new().await;
        offer(&rig);
        let playlist = Playlist::read(&rig.publish(Player::Avpro).await).await;
        assert!(playlist.has_ended(), "{name}");
        assert_whole(name, &playlist.play().await);
    }
}

#[tokio::test]
async fn a_late_joiner_gets_the_same_segment_without_what_lies_before_it() {
    for (name, offer) in LAYOUTS {
        let mut rig = Rig::with(meshdog_core::Role::Watchdog, "cache_size = 0").await;
        offer(&rig);
        let playlist = Playlist::read(&rig.publish(Player::Avpro).await).await;
        playlist.play().await;
        let last = &playlist.segments[5].url;
        let expected = get(last).await;
        rig.restart().await;
        assert!(get(last).await == expected, "{name}");
        // To be opened and sought, a picture is read at its start and its end. The sound takes a short search.
        let downloads = rig.count("gateway_cache_misses");
        assert!(downloads <= 9, "{name}: {downloads} downloads");
    }
}

#[tokio::test]
async fn webm_becomes_fragmented_mp4() {
    let rig = Rig::new().await;
    rig.offer(|site| apart(site, "picture.webm", "sound.webm"));
    let playlist = Playlist::read(&rig.publish(Player::Avpro).await).await;
    assert!(playlist.segments[0].init.is_some());
    let segments = playlist.play().await;
    assert_runs_on("WebM", &segments);
    assert_eq!(segments.iter().map(|it| it.picture.len()).sum::<usize>(), FRAMES);
}

#[tokio::test]
async fn each_side_of_a_discontinuity_keeps_its_own_sound() {
    let rig = Rig::new().await;
    offer_hls(&rig, |site, kind| {
        [listing(&ts_segments(site, kind)), fragmented_hls(site, kind)].join("#EXT-X-DISCONTINUITY\n")
    });
    let playlist = Playlist::read(&rig.publish(Player::Avpro).await).await;
    assert!(playlist.text.contains("5.ts\n#EXT-X-DISCONTINUITY\n"), "{}", playlist.text);
    let segments = playlist.play().await;
    assert_whole("before", &segments[..6]);
    assert_whole("after", &segments[6..]);
}

#[tokio::test]
async fn a_query_is_added_to_each_segment_and_key() {
    let rig = Rig::new().await;
    offer_hls(&rig, encrypted);
    rig.offer(|site| {
        whole(meshdog_core::video::Track { query: Some("pass=1".into()), ..track(site, "picture-list.m3u8") })
    });
    rig.site.script(|seen| (!seen.name.ends_with("m3u8") && seen.query != "pass=1").then_some(Mishap::Status(403)));
    get(&Playlist::read(&rig.publish(Player::Avpro).await).await.segments[5].url).await;
}

#[tokio::test]
async fn unity_gets_one_file_whose_ranges_agree_even_after_a_restart() {
    let mut rig = Rig::new().await;
    let url = rig.publish(Player::Unity).await;
    let file = get(&url).await;
    let at = |name: &[u8]| file.windows(4).position(|it| it == name);
    assert!(at(b"moof").is_none() && at(b"moov").unwrap() < at(b"mdat").unwrap());
    rig.restart().await;
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20 {
        let first = random.usize(..file.len());
        let last = random.usize(first..file.len());
        assert!(body(request(&url).header("Range", format!("bytes={first}-{last}"))).await == file[first..=last]);
    }
    assert_eq!(status(request(&url).header("Range", format!("bytes={}-", file.len()))).await, 416);
}

#[tokio::test]
async fn tracks_that_will_not_play_are_not_published() {
    let rig = Rig::new().await;
    rig.offer(|site| apart(site, "picture.m3u8", "sound.m3u8"));
    assert!(rig.refusal(Player::Unity).await.contains("reads no HLS"));
    rig.offer(|site| apart(site, "picture.mp4", "missing"));
    assert!(rig.refusal(Player::Avpro).await.contains("404"));
    offer_hls(&rig, |site, kind| {
        format!("#EXT-X-KEY:METHOD=SAMPLE-AES,URI=\"skd://1\"\n{}", fragmented_hls(site, kind))
    });
    assert!(rig.refusal(Player::Avpro).await.contains("DRM"));

    rig.offer(|site| Tracks { is_live: true, ..whole(dash(site, meshdog_remux::Kind::Picture)) });
    assert!(rig.refusal(Player::Avpro).await.contains("live DASH"));

    rig.offer(indexed);
    rig.site.script(|seen| (!seen.header("Range").starts_with("bytes=0-")).then_some(Mishap::Status(403)));
    assert!(rig.refusal(Player::Avpro).await.contains("403"), "only the start can be read");
    rig.site.script(|_| Some(Mishap::IgnoreRange));
    assert!(rig.refusal(Player::Avpro).await.contains("no ranges"));
    assert_eq!(rig.renewals(), 0);
}

#[tokio::test]
async fn a_silent_site_leaves_time_for_another_answer() {
    let rig = Rig::new().await;
    rig.site.script(|_| Some(Mishap::Hold(CancellationToken::new())));
    let job = Job { deadline: Instant::now() + Duration::from_millis(300), ..job(Player::Unity) };
    assert!(rig.try_publish(&job).await.unwrap_err().to_string().contains("too slow"));
}

#[tokio::test]
async fn a_track_is_not_asked_for_before_it_is_available() {
    let rig = Rig::new().await;
    let offer_at = |available_at| {
        rig.offer(move |site| {
            let tracks = indexed(site);
            Tracks { media: meshdog_core::video::Media { available_at: Some(available_at), ..tracks.media }, ..tracks }
        });
        rig.site.script(move |_| (jiff::Timestamp::now() < available_at).then_some(Mishap::Status(403)));
    };
    offer_at(jiff::Timestamp::now() + Duration::from_millis(400));
    rig.publish(Player::Avpro).await;
    assert_eq!(rig.count("gateway_retries"), 0);
    offer_at(jiff::Timestamp::now() + Duration::from_hours(1));
    assert!(rig.refusal(Player::Avpro).await.contains("after the deadline"));
}

#[cfg(unix)]
#[tokio::test]
#[ignore = "needs ffmpeg"]
async fn ffmpeg_decodes_from_each_layout_the_frames_of_the_fixture() {
    let frames = async |input: &str| {
        let mut ffmpeg = tokio::process::Command::new("ffmpeg");
        ffmpeg.args([
            "-nostdin",
            "-v",
            "error",
            "-xerror",
            "-i",
            input,
            "-fps_mode",
            "passthrough",
            "-f",
            "framecrc",
            "-",
        ]);
        let output = ffmpeg.env_remove("http_proxy").output().await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let lines = String::from_utf8(output.stdout).unwrap();
        let pictures = lines.lines().filter(|line| line.starts_with("0,"));
        pictures.map(|line| line.split(',').nth(5).unwrap().to_owned()).collect::<Vec<_>>()
    };
    let expected = frames(&format!("{FIXTURES}/picture.mp4")).await;
    let rig = Rig::new().await;
    assert_eq!(frames(&rig.publish(Player::Unity).await).await, expected, "Unity");
    for (name, offer) in LAYOUTS {
        let rig = Rig::new().await;
        offer(&rig);
        assert_eq!(frames(&rig.publish(Player::Avpro).await).await, expected, "{name}");
    }
}
