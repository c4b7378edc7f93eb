use super::*;

fn media(text: &str) -> Result<MediaPlaylist> {
    Playlist::parse(format!("#EXTM3U\n{text}").as_bytes()).map(|playlist| match playlist {
        Playlist::Media(media) => media,
        Playlist::Master(_) => panic!("{text} is a master playlist"),
    })
}

#[test]
fn a_playlist_as_an_editor_saves_it_is_read() {
    let text =
        "\u{feff}#EXTM3U \r\n\r\n#EXTINF: 2.5 ,A title, with commas\r\n http://a.example/1.ts \r\n#EXT-X-ENDLIST";
    let Ok(Playlist::Media(playlist)) = Playlist::parse(text.as_bytes()) else { panic!() };
    assert!(playlist.has_ended);
    assert_eq!(&*playlist.segments[0].resource.uri, "http://a.example/1.ts");
    assert_eq!(playlist.segments[0].seconds, 2.5);
}

#[test]
fn tags_apply_to_the_segments_after_them() {
    let playlist = media(
        "#EXT-X-MEDIA-SEQUENCE:5\n#EXT-X-DISCONTINUITY-SEQUENCE:2\n#EXT-X-KEY:METHOD=AES-128,URI=\"k,1\"
         #EXTINF:1,\n#EXT-X-BYTERANGE:10@5\na\n#EXTINF:1,\n#EXT-X-BYTERANGE:7\na
         #EXT-X-DISCONTINUITY\n#EXT-X-KEY:METHOD=NONE\n#EXT-X-MAP:URI=\"i\",BYTERANGE=\"4@0\"\n#EXTINF:1,\nb\n#EXT-X-ENDLIST",
    );
    let segments = playlist.unwrap().segments;
    assert_eq!(segments[1].resource.range, Some(15..22));
    assert_eq!(segments[1].resource.encryption, Some(Encryption { key_uri: "k,1".into(), iv: 6_u128.to_be_bytes() }));
    assert_eq!(segments.iter().map(|it| it.period).collect::<Vec<_>>(), [2, 2, 3]);
    assert_eq!(segments[2].resource.encryption, None);
    assert_eq!(segments[2].init.as_ref().unwrap().range, Some(0..4));
}

#[test]
fn a_live_playlist_keeps_its_latest_segments_and_none_that_do_not_exist() {
    let long = media(&"#EXTINF:1,\na\n".repeat(1000)).unwrap();
    assert_eq!((long.segments.len(), long.segments.back().unwrap().sequence), (LIVE_SEGMENTS, 999));
    let young = media("#EXT-X-GAP\n#EXTINF:1,\ngap\n#EXTINF:1,\na").unwrap();
    assert_eq!((young.segments.len(), young.segments[0].sequence), (1, 1));
}

#[test]
fn drm_is_refused_unless_a_plain_key_is_offered_too() {
    let widevine = "#EXT-X-KEY:METHOD=SAMPLE-AES-CTR,KEYFORMAT=\"urn:uuid:edef\",URI=\"data:,\"\n";
    let plain = "#EXT-X-KEY:METHOD=AES-128,URI=\"k\"\n";
    assert_eq!(media(&format!("{widevine}#EXTINF:1,\na")).unwrap_err(), meshdog_remux::Error::Encrypted.into());
    assert!(media(&format!("{plain}{widevine}#EXTINF:1,\na")).is_ok());
}

#[test]
fn input_past_a_limit_is_refused() {
    for (name, text) in [
        ("too many segments", "#EXTINF:1,\na\n".repeat(MAX_SEGMENTS + 1) + "#EXT-X-ENDLIST"),
        ("too many variants", "#EXT-X-STREAM-INF:\na\n".repeat(MAX_VARIANTS + 1)),
        ("too many bytes", " ".repeat(MAX_BYTES)),
        ("an endless segment", "#EXTINF:inf,\na".into()),
        ("a negative duration", "#EXTINF:-1,\na".into()),
        ("no duration", "a".into()),
        ("the last sequence number", format!("#EXT-X-MEDIA-SEQUENCE:{}", u64::MAX)),
    ] {
        assert!(Playlist::parse(format!("#EXTM3U\n{text}").as_bytes()).is_err(), "{name}");
    }
}

#[test]
fn the_tallest_h264_variant_within_the_height_is_chosen() {
    let variant =
        |height, codec| format!("#EXT-X-STREAM-INF:CODECS=\"{codec},mp4a\",RESOLUTION=9x{height}\n{height}\n");
    let text = ["#EXTM3U\n".into(), variant(360, "avc1"), variant(720, "avc1"), variant(2160, "av01")].concat();
    let Ok(Playlist::Master(master)) = Playlist::parse(text.as_bytes()) else { panic!() };
    for (max_height, expected) in [(None, "720"), (Some(719), "360"), (Some(100), "360")] {
        assert_eq!(master.choose(max_height), Some(Choice { main: expected, sound: None }), "{max_height:?}");
    }
}

#[test]
fn whatever_is_read_from_noise_is_numbered_in_order() {
    let parts: Vec<_> =
        "\n#EXTINF:1,\na \n#EXTINF: \n#EXT-X-DISCONTINUITY \n#EXT-X-MEDIA-SEQUENCE:9223372036854775807 \
                         \n#EXT-X-DISCONTINUITY-SEQUENCE:3 \n#EXT-X-BYTERANGE:9223372036854775807 @ \n#EXT-X-GAP \
                         \n#EXT-X-KEY:METHOD=AES-128,URI=k,IV=é \n#EXT-X-MAP:URI= \" \n#EXT-X-ENDLIST 1 \n"
            .split(' ')
            .collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let noise: String = (0..10).map(|_| *random.choice(&parts).unwrap()).collect();
        let segments = Vec::from(media(&noise).map(|playlist| playlist.segments).unwrap_or_default());
        let is_in_order = |it: &[Segment]| it[1].sequence == it[0].sequence + 1 && it[1].period >= it[0].period;
        assert!(segments.windows(2).all(is_in_order), "{noise}");
    }
}
