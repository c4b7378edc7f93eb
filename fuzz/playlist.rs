//! Fuzzes the gateway's reader of HLS playlists, after writing its samples into `corpus/playlist`.
#![no_main]

#[allow(dead_code, reason = "there is only one parser to choose")]
mod start;

use meshdog_gateway::playlist::{MAX_SEGMENT_SECONDS, Playlist};

const MASTER: &str = r#"#EXTM3U
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",DEFAULT=YES,URI="sound.m3u8"
#EXT-X-STREAM-INF:BANDWIDTH=9,RESOLUTION=16x9,CODECS="avc1,mp4a",AUDIO="a"
picture.m3u8"#;

const MEDIA: &str = r#"#EXTM3U
#EXT-X-TARGETDURATION:2
#EXT-X-MEDIA-SEQUENCE:9223372036854775807
#EXT-X-DISCONTINUITY-SEQUENCE:3
#EXT-X-MAP:URI="init",BYTERANGE="4@0"
#EXT-X-KEY:METHOD=AES-128,URI="key",IV=0x0123456789abcdef0123456789abcdef,KEYFORMAT="identity"
#EXTINF:1.5,
#EXT-X-BYTERANGE:9223372036854775807@4
a
#EXT-X-DISCONTINUITY
#EXT-X-GAP
#EXTINF:2
b
#EXT-X-ENDLIST"#;

libfuzzer_sys::fuzz_target!(init: start::write("playlist", &[MASTER, MEDIA]), |input: &[u8]| check(input));

fn check(input: &[u8]) {
    match Playlist::parse(input) {
        Ok(Playlist::Master(master)) => {
            let text = String::from_utf8_lossy(input);
            for choice in [None, Some(0), Some(720)].into_iter().filter_map(|height| master.choose(height)) {
                assert!(text.contains(choice.main) && choice.sound.is_none_or(|sound| text.contains(sound)));
            }
        }
        Ok(Playlist::Media(media)) => {
            let segments = Vec::from(media.segments);
            assert!(segments.iter().all(|it| (0.0..=MAX_SEGMENT_SECONDS).contains(&it.seconds)));
            assert!(
                segments.array_windows().all(|[it, next]| next.sequence == it.sequence + 1 && next.period >= it.period)
            );
        }
        Err(_) => {}
    }
}
