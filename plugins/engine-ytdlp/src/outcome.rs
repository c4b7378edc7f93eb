//! Turns what a worker found into an outcome.

use crate::reply::{self, Refusal, Stream, Video};
use jiff::Timestamp;
use meshdog_core::Message;
use meshdog_core::protocol::reason;
use meshdog_core::video::fields::resolved::JSON;
use meshdog_core::video::{Cookie, Fragment, Job, Media, Outcome, Player, Route, Track, TrackKind, Tracks};
use meshdog_engine_common::{
    AddressRule, PrivateAddress, expiry_of, file_name, is_bound_elsewhere, uncached, unity_refusal,
};
use serde::Deserialize;
use url::Url;

/// A video, as the answer to one job.
pub struct Finding<'a> {
    pub job: &'a Job,
    pub video: &'a Video,
    pub config: &'a str,
    /// Whether the job's link always leads to this video.
    pub is_fixed_link: bool,
    /// When a video that was found earlier must leave the caches, whatever its URLs say.
    pub expires_by: Option<Timestamp>,
}

impl Finding<'_> {
    /// The best answer, with each lesser one as the `otherwise` of the last.
    pub async fn into_outcome(self, rule: &AddressRule) -> Outcome {
        let whole = match &self.video.whole {
            Ok(stream) => self.whole(stream, rule).await,
            Err(refusal) => refusal.clone().into_outcome(self.job),
        };
        match &self.video.tracks[..] {
            [main, sound @ ..] => self.through_gateway(main, sound.first(), whole),
            [] => whole,
        }
    }

    async fn whole(&self, stream: &Stream, rule: &AddressRule) -> Outcome {
        let url = Url::parse(&stream.url).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
        let Some(url) = url else { return failure("yt-dlp gave no http or https URL.") };
        if !rule.allows_destination(&url).await {
            return PrivateAddress.into();
        }
        let Video { needed_headers, is_doubtful, proxy, .. } = self.video;
        if !needed_headers.is_empty() {
            let names = needed_headers.join(", ");
            let message = format!("The site serves this stream only with headers that a player cannot send ({names}).");
            return self.through_gateway(stream, None, Outcome::Refused { reason: reason::HEADERS_REQUIRED, message });
        }
        let untouched = Media { url: stream.url.clone(), ..self.media(stream, None) }.into();
        if *is_doubtful || is_bound_elsewhere(&stream.url, self.job, proxy.is_some()) {
            return self.through_gateway(stream, None, untouched);
        }
        untouched
    }

    fn through_gateway(&self, main: &Stream, sound: Option<&Stream>, otherwise: Outcome) -> Outcome {
        let Some(main_track) = track(main) else { return otherwise };
        let Video { extractor, id, is_generic, .. } = self.video;
        let name = if *is_generic { file_name(&main.url) } else { id };
        let proxy = self.video.proxy.as_deref().map(Into::into);
        Outcome::Tracks(Box::new(Tracks {
            main: main_track,
            sound: sound.and_then(track),
            video_id: format!("{extractor}:{name}"),
            is_live: self.video.is_live,
            route: Route { proxy, source_address: self.video.source_address() },
            cookies: self.video.cookies.iter().map(cookie).collect(),
            media: self.media(main, sound),
            otherwise,
        }))
    }

    /// All but the URL.
    fn media(&self, main: &Stream, sound: Option<&Stream>) -> Media {
        let streams = || sound.into_iter().chain([main]);
        let heard = sound.unwrap_or(main);
        let expiry = streams().filter_map(Stream::expiry).chain(self.expires_by).min();
        let lasts = self.is_fixed_link && !self.video.is_live && streams().all(Stream::has_known_life);
        let available_at = streams().filter_map(|it| Timestamp::from_second(it.available_at?).ok()).max();
        Media {
            config: Some(self.config.into()),
            container: main.container.clone(),
            video_codec: main.video_codec.clone(),
            audio_codec: heard.audio_codec.clone(),
            protocol: Some(main.protocol.clone()),
            audio_channels: heard.audio_channels,
            bytes_estimate: streams().map(|it| it.bytes_estimate).sum(),
            expires_at: if lasts { expiry } else { Some(uncached(expiry)) },
            available_at: available_at.filter(|&time| time > Timestamp::now()),
            height: main.height,
            title: self.video.title.clone(),
            ..Media::default()
        }
    }
}

impl Stream {
    pub fn expiry(&self) -> Option<Timestamp> {
        expiry_of(&self.url.parse().ok()?)
    }

    /// Whether its URL is unsigned, or says when it ends.
    pub fn has_known_life(&self) -> bool {
        !self.has_token || self.expiry().is_some()
    }
}

impl Refusal {
    pub fn into_outcome(self, job: &Job) -> Outcome {
        match self {
            Self::Unsupported => Outcome::Pass(Some("yt-dlp found no video there.".into())),
            Self::AddressRefused => PrivateAddress.into(),
            Self::OnlySegmented if job.player == Player::Unity => unity_refusal(),
            Self::OnlySegmented => failure("The video exists only over a protocol that the player does not accept."),
            Self::Failed(message) => failure(message),
        }
    }
}

/// The answer to a call with `-J`. It holds cookies, so no cache may keep it.
pub fn json(job: &Job, config: &str, text: &str) -> Outcome {
    #[derive(Deserialize)]
    struct Titled {
        title: String,
    }

    let media = Media {
        url: job.url.to_string(),
        config: Some(config.into()),
        expires_at: Some(uncached(None)),
        title: serde_json::from_str(text).ok().map(|Titled { title }| title),
        extra: Message::default().and(JSON, text),
        ..Media::default()
    };
    media.into()
}

pub fn failure(message: impl Into<String>) -> Outcome {
    Outcome::Refused { reason: reason::ALL_CONFIGS_FAILED, message: message.into() }
}

fn track(stream: &Stream) -> Option<Track> {
    let reply::Download { url, headers, chunk_size, query, fragments } = stream.download.clone()?;
    let kind = match &*stream.protocol {
        "hls" => TrackKind::Hls,
        "dash" => TrackKind::Fragments(fragments.into_iter().map(|(url, seconds)| Fragment { url, seconds }).collect()),
        _ => TrackKind::File,
    };
    Some(Track { format_id: stream.id.clone(), url, kind, headers, chunk_size, query })
}

fn cookie(cookie: &reply::Cookie) -> Cookie {
    let reply::Cookie { name, value, domain, path, is_secure } = cookie.clone();
    Cookie { name, value: value.as_str().into(), domain, path, is_secure }
}
