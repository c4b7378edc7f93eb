//! Each kind of output of the gateway, played and sought by real players through the `meshdog` binary.
#![cfg(target_os = "linux")]

mod players;
mod rig;
#[path = "../support/mod.rs"]
mod support;

use anyhow::{Result, ensure};
use meshdog_engine_common::testkit::{Reply, Site};
use players::{PLAYERS, Played, Player, RATE};
use rig::{SELECTOR, UNITY_SELECTOR, ffmpeg, home, page, ranged, ready, resolve};
use support::Home;

const SECONDS: usize = 24;
/// In the middle of a segment.
const SEEK_SECOND: usize = 13;

/// Each source with the selector that asks for it, and the file whose frames must be seen.
const CASES: [(&str, &str, &str); 8] = [
    ("/scripted/mp4", SELECTOR, "picture.mp4"),
    ("/scripted/mp4?unity", UNITY_SELECTOR, "picture.mp4"),
    ("/scripted/webm", SELECTOR, "picture.webm"),
    ("/mpeg-ts/master.m3u8", SELECTOR, "picture.mp4"),
    ("/fragmented-mp4/master.m3u8", SELECTOR, "picture.mp4"),
    ("/byte-ranges/master.m3u8", SELECTOR, "picture.mp4"),
    ("/aes-128/master.m3u8", SELECTOR, "picture.mp4"),
    ("/manifest.mpd", SELECTOR, "picture.mp4"),
];

/// The cases share one watchdog, since starting yt-dlp takes longer than playing.
#[tokio::test]
#[ignore = "needs ffmpeg, mpv and GStreamer"]
async fn each_player_plays_and_seeks_each_kind_of_output() {
    let home = home("").await;
    let (watchdog, site) = tokio::join!(ready(&home), site(&home));
    let mut failures = Vec::new();
    for (source, selector, picture) in CASES {
        let url = resolve(&home, selector, &site.url(source)).await;
        assert!(!url.starts_with(&site.url("/")), "{source} does not use the gateway: {}", watchdog.console());
        let expected = Player::Ffmpeg.play(&home, picture, 0).await.unwrap().frames;
        assert_eq!(expected.len(), SECONDS * RATE);
        for player in PLAYERS {
            for second in [0, SEEK_SECOND] {
                if second > 0 && picture == "picture.webm" && !seeks_in_fragmented_mp4(player, &home, &site).await {
                    continue;
                }
                let result =
                    player.play(&home, &url, second).await.and_then(|it| check(player, &it, &expected, second));
                failures.extend(result.err().map(|error| format!("{source} in {player:?} from {second} s: {error}")));
            }
        }
    }
    assert!(failures.is_empty(), "{}\n{}", failures.join("\n"), watchdog.console());
}

/// WebM is joined into HLS with fragmented MP4. Older versions of ffmpeg, and mpv built on them, cannot seek in any
/// such stream, so each player is first tried on one that ffmpeg wrote.
async fn seeks_in_fragmented_mp4(player: Player, home: &Home, site: &Site) -> bool {
    player.play(home, &site.url("/reference.m3u8"), SEEK_SECOND).await.is_ok_and(|played| !played.frames.is_empty())
}

fn check(player: Player, played: &Played, expected: &[String], second: usize) -> Result<()> {
    ensure!(expected.ends_with(&played.frames), "of {} frames, some are lost, doubled or damaged", played.frames.len());
    let start = (expected.len() - played.frames.len()) as f64 / RATE as f64;
    let slack = if second == 0 { 0.0 } else { player.seek_slack() };
    ensure!((start - second as f64).abs() <= slack, "the picture starts at {start} s");
    let sound_start = SECONDS as f64 - played.sound_seconds;
    // The sound need not wait for a key frame, and mpv pads it to a multiple of a third of a second.
    ensure!((sound_start - start.min(second as f64)).abs() < 0.4, "the sound starts at {sound_start} s");
    Ok(())
}

/// Makes the clips in the home, and serves them.
async fn site(home: &Home) -> Site {
    let picture = format!("-f lavfi -i testsrc2=size=256x144:rate={RATE}:duration={SECONDS} -g 100 -keyint_min 100");
    let sound = format!("-f lavfi -i sine=beep_factor=2:sample_rate=48000:duration={SECONDS} -ac 2");
    let indexed = "-f mp4 -movflags +dash+global_sidx+delay_moov";
    let webm = "-dash 1 -cues_to_front 1 -cluster_time_limit 10000";
    let both = "-i picture.mp4 -i sound.m4a -map 0 -map 1 -c copy";
    let hls = format!(
        "{both} -f hls -hls_time 4 -hls_playlist_type vod -master_pl_name master.m3u8 \
         -var_stream_map v:0,agroup:a|a:0,agroup:a,default:yes"
    );
    home.write("key", "0123456789abcdef");
    home.write("key-info", "/key\nkey\n");
    for folder in ["mpeg-ts", "fragmented-mp4", "byte-ranges", "aes-128"] {
        std::fs::create_dir(home.path(folder)).unwrap();
    }
    for recipe in [
        format!("{picture} -c:v libx264 -preset veryfast -bf 2 -sc_threshold 0 {indexed}+frag_keyframe picture.mp4"),
        format!("{sound} -c:a aac {indexed} -frag_duration 10000000 sound.m4a"),
        format!("{picture} -c:v libvpx-vp9 -deadline realtime -cpu-used 8 {webm} picture.webm"),
        format!("{sound} -c:a libopus {webm} sound.webm"),
        format!("{hls} mpeg-ts/%v.m3u8"),
        format!("{hls} -hls_segment_type fmp4 fragmented-mp4/%v.m3u8"),
        format!("{hls} -hls_segment_type fmp4 -hls_flags single_file byte-ranges/%v.m3u8"),
        format!("{hls} -hls_key_info_file key-info aes-128/%v.m3u8"),
        format!("{both} -f hls -hls_time 4 -hls_playlist_type vod -hls_segment_type fmp4 reference.m3u8"),
        format!("{both} -f dash -seg_duration 4 manifest.mpd"),
    ] {
        ffmpeg(home, &recipe).await.unwrap();
    }
    let folder = home.path("");
    let site = Site::new(move |path, head| match path {
        "/scripted/mp4" => page(head, ("picture.mp4", "avc1.640028"), ("sound.m4a", "mp4a.40.2")),
        "/scripted/webm" => page(head, ("picture.webm", "vp9"), ("sound.webm", "opus")),
        _ => match std::fs::read(folder.join(&path[1..])) {
            Ok(file) => ranged(head, file.len(), |range| file[range].into()),
            Err(_) => Reply::status(404),
        },
    });
    site.await
}
