//! Reads what a gateway serves, and checks it against the fixtures.

#![allow(dead_code, reason = "each test program uses a part")]

use meshdog_remux::{Kind, Samples, Span};
use reqwest::{Client, ClientBuilder, RequestBuilder, Url};

/// What the H.264 and AAC fixtures hold.
pub const FRAMES: usize = 120;
pub const SOUND_PACKETS: usize = 564;

pub fn client_builder() -> ClientBuilder {
    let _ = meshdog_http::tls::provider().as_ref().clone().install_default();
    Client::builder().no_proxy().tls_certs_only([]).timeout(std::time::Duration::from_mins(1))
}

pub fn request(url: &str) -> RequestBuilder {
    client_builder().build().unwrap().get(url)
}

pub async fn status(request: RequestBuilder) -> u16 {
    request.send().await.unwrap().status().as_u16()
}

pub async fn body(request: RequestBuilder) -> Vec<u8> {
    let response = request.send().await.unwrap();
    let status = response.status();
    let body = response.bytes().await.unwrap();
    assert!(status.is_success(), "{status}: {}", String::from_utf8_lossy(&body));
    body.into()
}

pub async fn get(url: &str) -> Vec<u8> {
    body(request(url)).await
}

pub struct Playlist {
    pub text: String,
    pub segments: Vec<Listed>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    pub url: String,
    pub init: Option<String>,
    pub seconds: f64,
}

/// The tracks of one segment.
pub struct Segment {
    pub picture: Samples,
    pub sound: Samples,
}

impl Playlist {
    pub async fn read(url: &str) -> Self {
        let text = String::from_utf8(get(url).await).unwrap();
        let join = |name: &str| Url::parse(url).unwrap().join(name.trim_matches('"')).unwrap().to_string();
        let mut next = Listed { url: String::new(), init: None, seconds: 0.0 };
        let mut segments = Vec::new();
        for line in text.lines() {
            if let Some(name) = line.strip_prefix("#EXT-X-MAP:URI=") {
                next.init = Some(join(name));
            } else if let Some(seconds) = line.strip_prefix("#EXTINF:") {
                next.seconds = seconds.trim_end_matches(',').parse().unwrap();
            } else if !line.starts_with('#') {
                segments.push(Listed { url: join(line), ..next.clone() });
            }
        }
        Self { text, segments }
    }

    pub fn has_ended(&self) -> bool {
        self.text.ends_with("#EXT-X-ENDLIST\n")
    }

    pub async fn play(&self) -> Vec<Segment> {
        let mut played = Vec::new();
        for segment in &self.segments {
            played.push(segment.read().await);
        }
        played
    }
}

impl Listed {
    pub async fn read(&self) -> Segment {
        let init = if let Some(url) = &self.init { get(url).await } else { Vec::new() };
        let bytes = get(&self.url).await;
        let read = |kind| Samples::read(kind, &init, bytes.clone().into()).unwrap();
        Segment { picture: read(Kind::Picture), sound: read(Kind::Sound) }
    }
}

/// Each segment follows on from the last, and holds the sound of its own span.
#[track_caller]
pub fn assert_runs_on(name: &str, segments: &[Segment]) {
    let spans = |segment: &Segment| [&segment.picture, &segment.sound].map(|it| it.span().expect(name));
    let gap = |before: &Span, after: &Span| (after.start - before.end).seconds().abs();
    for (place, pair) in segments.windows(2).enumerate() {
        let [picture_before, sound_before] = spans(&pair[0]);
        let [picture, sound] = spans(&pair[1]);
        assert!(gap(&picture_before, &picture) < 0.003, "{name}: the picture jumps after segment {place}");
        assert!(gap(&sound_before, &sound) < 0.003, "{name}: the sound jumps after segment {place}");
        let lead = (sound.start - picture.start).seconds();
        assert!(lead.abs() < 0.25, "{name}: the sound after segment {place} is {lead} s off");
    }
}

/// The segments hold all of the H.264 and AAC fixtures, once.
#[track_caller]
pub fn assert_whole(name: &str, segments: &[Segment]) {
    assert_runs_on(name, segments);
    assert_eq!(segments.iter().map(|it| it.picture.len()).sum::<usize>(), FRAMES, "{name}");
    assert_eq!(segments.iter().map(|it| it.sound.len()).sum::<usize>(), SOUND_PACKETS, "{name}");
}
