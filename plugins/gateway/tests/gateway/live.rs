use crate::layouts::{listing, ts_segments};
use crate::player::*;
use crate::rig::*;
use meshdog_core::Role;
use meshdog_core::video::Player;
use meshdog_remux::Kind;
use std::ops::Range;

/// Lists these segments of the picture and of the sound, whose sequence numbers have nothing in common.
fn show(rig: &Rig, picture: Range<usize>, sound: Range<usize>, end: &str) {
    for (kind, window, first_number) in [(Kind::Picture, picture, 100), (Kind::Sound, sound, 7000)] {
        let head = format!("#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXT-X-MEDIA-SEQUENCE:{}\n", first_number + window.start);
        rig.site.put(&format!("live-{kind}.m3u8"), head + &listing(&ts_segments(&rig.site, kind)[window]) + end);
    }
}

async fn playlist_ending_in(url: &str, last: &str) -> Playlist {
    until(async || Some(Playlist::read(url).await).filter(|it| it.text.trim_end().ends_with(last))).await
}

#[tokio::test]
async fn a_live_stream_plays_through_from_node_to_node() {
    let ports = [free_port(), free_port()];
    let [first, second] = ports.map(|port| format!("listen = '127.0.0.1:{port}'\nsecret = 'the secret of the fleet'"));
    let rig = Rig::with(Role::Node, &first).await;
    let _sibling = rig.sibling(&second).await;
    rig.offer(|site| apart(site, "live-picture.m3u8", "live-sound.m3u8"));
    show(&rig, 0..3, 0..5, "");
    let url = rig.publish(Player::Avpro).await;
    let sibling_url = url.replace(&format!(":{}/", ports[0]), &format!(":{}/", ports[1]));
    let mut played = playlist_ending_in(&url, "\n101.ts").await.play().await;

    show(&rig, 2..5, 2..8, "");
    let later = playlist_ending_in(&sibling_url, "\n103.ts").await;
    assert!(later.text.contains("#EXT-X-MEDIA-SEQUENCE:102\n") && !later.has_ended(), "{}", later.text);
    played.push(later.segments[0].read().await);
    // The first node has not seen this one listed yet.
    played.push(Listed { url: url.replace("index.m3u8", "103.ts"), ..later.segments[1].clone() }.read().await);

    show(&rig, 3..6, 4..10, "#EXT-X-ENDLIST\n");
    let last = playlist_ending_in(&sibling_url, "#EXT-X-ENDLIST").await;
    for segment in &last.segments[last.segments.len() - 2..] {
        played.push(segment.read().await);
    }
    assert_runs_on("live", &played);
    assert_eq!(played.iter().map(|it| it.picture.len()).sum::<usize>(), FRAMES);
}

#[tokio::test]
async fn a_segment_waits_for_sound_that_lags() {
    let rig = Rig::new().await;
    rig.offer(|site| apart(site, "live-picture.m3u8", "live-sound.m3u8"));
    show(&rig, 0..3, 0..2, "");
    let playlist = Playlist::read(&rig.publish(Player::Avpro).await).await;
    let first = playlist.segments[0].read().await;
    let sound_reloads = || rig.site.seen().iter().filter(|seen| seen.name == "live-sound.m3u8").count();
    let reloads = sound_reloads();
    let catch_up = async {
        until(async || (sound_reloads() > reloads).then_some(())).await;
        show(&rig, 0..3, 0..5, "");
    };
    let (second, ()) = tokio::join!(playlist.segments[1].read(), catch_up);
    assert!((second.sound.span().unwrap().end - second.picture.span().unwrap().end).seconds().abs() < 0.03);
    assert_runs_on("live", &[first, second]);
}

#[tokio::test]
async fn a_restarted_stream_is_not_served_the_old_ones_segments() {
    let rig = Rig::new().await;
    let broadcast = |first_number: u64, seed: u64| {
        rig.site.put("live.ts", film(seed, 1000));
        rig.site.put("live.m3u8", format!("#EXTM3U\n#EXT-X-MEDIA-SEQUENCE:{first_number}\n#EXTINF:2,\nlive.ts\n"));
    };
    rig.offer(|site| whole(track(site, "live.m3u8")));
    broadcast(0, 1);
    let url = rig.publish(Player::Avpro).await;
    for (first_number, seed) in [(0, 1), (500, 2), (0, 3)] {
        broadcast(first_number, seed);
        let playlist = playlist_ending_in(&url, &format!("\n{first_number}.mp4")).await;
        assert!(get(&playlist.segments[0].url).await == film(seed, 1000), "broadcast {seed}");
    }
}
