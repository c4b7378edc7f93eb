//! The fixtures, laid out in each way that sites use.

use crate::rig::{Rig, apart, indexed, track, whole};
use crate::site::Site;
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockModeEncrypt, KeyIvInit};
use meshdog_core::video::{Fragment, Track, TrackKind, Tracks};
use meshdog_remux::{IndexReader, Kind};

const KEY: [u8; 16] = *b"sixteen byte key";

/// Says what the rig's source leads to.
pub type Offer = fn(&Rig);

/// Each offers the H.264 and AAC fixtures.
pub const LAYOUTS: [(&str, Offer); 9] = [
    ("indexed MP4", |rig| rig.offer(indexed)),
    ("MPEG-TS in byte ranges", |rig| rig.offer(|site| apart(site, "picture.m3u8", "sound.m3u8"))),
    ("MPEG-TS in files", |rig| offer_hls(rig, |site, kind| listing(&ts_segments(site, kind)))),
    ("MPEG-TS with AES-128", |rig| offer_hls(rig, encrypted)),
    ("MPEG-TS whose listed durations drift", |rig| {
        offer_hls(rig, |site, kind| listing(&ts_segments(site, kind)).replace("#EXTINF:1.", "#EXTINF:5."));
    }),
    ("fragmented MP4 in HLS", |rig| offer_hls(rig, fragmented_hls)),
    ("DASH", |rig| {
        rig.offer(|site| Tracks { sound: Some(dash(site, Kind::Sound)), ..whole(dash(site, Kind::Picture)) })
    }),
    ("fragments whose sound counts from another zero", |rig| {
        offer_hls(rig, fragmented_hls);
        for (name, _) in mp4_segments(&rig.site, Kind::Sound).1 {
            let mut fragment = rig.site.file(&name);
            let decode_time = fragment.windows(4).position(|it| it == b"tfdt").unwrap() + 8;
            fragment[decode_time + 4] += 1;
            rig.site.put(&name, fragment);
        }
    }),
    ("a master playlist", |rig| {
        rig.site.put("master.m3u8", MASTER);
        rig.offer(|site| whole(track(site, "master.m3u8")));
    }),
];

const MASTER: &str = r#"#EXTM3U
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="Dub",URI="missing.m3u8"
#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="Original",DEFAULT=YES,URI="sound.m3u8"
#EXT-X-STREAM-INF:BANDWIDTH=9000,RESOLUTION=64x36,CODECS="avc1.64000a,mp4a.40.2",AUDIO="a"
picture.m3u8
"#;

/// Offers two playlists, with the tags and segments that `lines` gives.
pub fn offer_hls(rig: &Rig, lines: impl Fn(&Site, Kind) -> String) {
    for kind in [Kind::Picture, Kind::Sound] {
        rig.site.put(&format!("{kind}-list.m3u8"), format!("#EXTM3U\n{}#EXT-X-ENDLIST\n", lines(&rig.site, kind)));
    }
    rig.offer(|site| apart(site, "picture-list.m3u8", "sound-list.m3u8"));
}

pub fn listing(segments: &[(String, f64)]) -> String {
    segments.iter().map(|(name, seconds)| format!("#EXTINF:{seconds},\n{name}\n")).collect()
}

/// Puts each segment of the MPEG-TS fixture in a file, and gives its name and duration.
pub fn ts_segments(site: &Site, kind: Kind) -> Vec<(String, f64)> {
    let playlist = String::from_utf8(site.file(&format!("{kind}.m3u8"))).unwrap();
    let file = site.file(&format!("{kind}.ts"));
    let split = |(place, entry): (usize, &str)| {
        let fields: Vec<_> = entry.split([',', ':', '@', '\n']).collect();
        let [length, offset] = [fields[3], fields[4]].map(|number| number.parse::<usize>().unwrap());
        let name = format!("{kind}-{place}.ts");
        site.put(&name, &file[offset..offset + length]);
        (name, fields[0].parse().unwrap())
    };
    playlist.split("#EXTINF:").skip(1).enumerate().map(split).collect()
}

/// The picture's initialisation vectors are its sequence numbers, and the sound's is given.
pub fn encrypted(site: &Site, kind: Kind) -> String {
    site.put("key", KEY);
    let segments = ts_segments(site, kind);
    for (sequence, (name, _)) in (7_u128..).zip(&segments) {
        let iv = if kind == Kind::Picture { sequence } else { 0xab };
        let cipher = cbc::Encryptor::<aes::Aes128>::new(&KEY.into(), &iv.to_be_bytes().into());
        site.put(name, cipher.encrypt_padded_vec::<Pkcs7>(&site.file(name)));
    }
    let iv = if kind == Kind::Picture { "" } else { ",IV=0x000000000000000000000000000000AB" };
    format!("#EXT-X-MEDIA-SEQUENCE:7\n#EXT-X-KEY:METHOD=AES-128,URI=\"key\"{iv}\n{}", listing(&segments))
}

pub fn fragmented_hls(site: &Site, kind: Kind) -> String {
    let (init, segments) = mp4_segments(site, kind);
    format!("#EXT-X-MAP:URI=\"{init}\"\n{}", listing(&segments))
}

pub fn dash(site: &Site, kind: Kind) -> Track {
    let (init, segments) = mp4_segments(site, kind);
    let media = segments.into_iter().map(|(url, seconds)| Fragment { url, seconds: Some(seconds) });
    let fragments = std::iter::once(Fragment { url: init, seconds: None }).chain(media).collect();
    Track { format_id: kind.to_string(), kind: TrackKind::Fragments(fragments), ..track(site, "") }
}

/// Puts the init segment and each fragment of the MP4 fixture in a file.
fn mp4_segments(site: &Site, kind: Kind) -> (String, Vec<(String, f64)>) {
    let file = site.file(if kind == Kind::Picture { "picture.mp4" } else { "sound.m4a" });
    let index = IndexReader::new(kind).feed(&file, file.len() as u64).unwrap().unwrap();
    let init = format!("{kind}-init.mp4");
    site.put(&init, &file[..file.windows(4).position(|it| it == b"sidx").unwrap() - 4]);
    let split = |(place, fragment): (usize, &meshdog_remux::Fragment)| {
        let name = format!("{kind}-{place}.m4s");
        site.put(&name, &file[fragment.bytes.start as usize..fragment.bytes.end as usize]);
        (name, (fragment.span.end - fragment.span.start).seconds())
    };
    (init, index.fragments().iter().enumerate().map(split).collect())
}
