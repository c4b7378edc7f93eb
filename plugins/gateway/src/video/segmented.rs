//! A track in many segments: HLS, live or finished, and DASH.

use super::source::{Cipher, Fetched, Source};
use super::timeline::{Entry, Timeline};
use crate::cache::key::Key;
use crate::fault::{Fault, Result};
use crate::playlist::{self, MediaPlaylist, Playlist, Resource};
use crate::site::download::Download;
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use lru::LruCache;
use meshdog_core::lock;
use meshdog_remux::{Kind, Samples, Span};
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::time::Instant;
use url::Url;

/// How much of one segment tells this video from others.
const SAMPLE_BYTES: u64 = 32 << 10;
/// The largest key or init segment.
const MAX_DOCUMENT_BYTES: usize = 256 << 10;
const KEPT_DOCUMENTS: NonZeroUsize = NonZeroUsize::new(6).unwrap();
/// However many players ask, a live playlist is read no more often than this.
pub const RELOAD_INTERVAL: Duration = Duration::from_millis(500);
/// A live stream that nobody has watched for this long may have been restarted.
const FORGOTTEN_AFTER: Duration = Duration::from_mins(1);

pub struct Segmented {
    pub source: Source,
    kind: Kind,
    timeline: Mutex<Arc<Timeline>>,
    live: Option<Live>,
    /// Keys and init segments.
    documents: tokio::sync::Mutex<LruCache<Key, Bytes>>,
}

struct Live {
    url: Url,
    last_reload: tokio::sync::Mutex<Reload>,
}

struct Reload {
    tried_at: Instant,
    worked_at: Instant,
    result: Result<()>,
}

/// A playlist as it came from a site.
pub struct Loaded<P> {
    pub playlist: P,
    /// Where it was asked for.
    pub url: Url,
    /// Where it came from, after redirects.
    pub base: Url,
}

pub async fn load(source: &Source, url: Url) -> Result<Loaded<Playlist>> {
    let (text, base) = Download::whole(&source.site, url.clone()).document(playlist::MAX_BYTES, "a playlist").await?;
    Ok(Loaded { playlist: Playlist::parse(&text)?, url, base })
}

impl Loaded<Playlist> {
    pub fn into_media(self) -> Result<Loaded<MediaPlaylist>> {
        match self.playlist {
            Playlist::Media(playlist) => Ok(Loaded { playlist, url: self.url, base: self.base }),
            Playlist::Master(_) => Err(Fault::unusable("a playlist lists other playlists in place of segments")),
        }
    }
}

impl Segmented {
    /// A stream that was published as live keeps its numbers after it has ended, so `is_live` is the caller's to say.
    pub async fn open(source: Source, kind: Kind, loaded: Loaded<MediaPlaylist>, is_live: bool) -> Result<Self> {
        let Loaded { playlist, url, base } = loaded;
        if playlist.segments.is_empty() {
            return Err(Fault::unusable("a track has no segments"));
        }
        let timeline =
            if is_live { Timeline::default().extended(playlist, base) } else { Timeline::finished(playlist, base) };
        let reload = Reload { tried_at: Instant::now(), worked_at: Instant::now(), result: Ok(()) };
        let mut track = Self {
            source,
            kind,
            timeline: Mutex::new(Arc::new(timeline)),
            live: is_live.then(|| Live { url, last_reload: reload.into() }),
            documents: LruCache::new(KEPT_DOCUMENTS).into(),
        };
        if !is_live {
            track.source.key = track.fingerprint().await?;
        }
        Ok(track)
    }

    pub fn is_live(&self) -> bool {
        self.live.is_some()
    }

    /// The timeline as it was last read.
    pub fn known(&self) -> Arc<Timeline> {
        lock(&self.timeline).clone()
    }

    /// The timeline as it is now.
    pub async fn current(&self) -> Result<Arc<Timeline>> {
        let Some(live) = self.live.as_ref().filter(|_| !self.known().has_ended) else { return Ok(self.known()) };
        let mut last = live.last_reload.lock().await;
        if last.tried_at.elapsed() >= RELOAD_INTERVAL {
            let loaded = load(&self.source, live.url.clone()).await.and_then(Loaded::into_media);
            last.tried_at = Instant::now();
            last.result = loaded.map(|loaded| {
                let earlier = if last.worked_at.elapsed() < FORGOTTEN_AFTER { self.known() } else { Arc::default() };
                *lock(&self.timeline) = Arc::new(earlier.extended(loaded.playlist, loaded.base));
                last.worked_at = Instant::now();
            });
        }
        last.result.clone().map(|()| self.known())
    }

    /// A timeline that has entry `number`, if it can be had. Another node may have listed it before this one knew it.
    pub async fn reaching(&self, number: u64) -> Result<Arc<Timeline>> {
        let mut timeline = self.known();
        for pause in [Duration::ZERO, RELOAD_INTERVAL] {
            if number >= timeline.numbers().end && !timeline.has_ended {
                tokio::time::sleep(pause).await;
                timeline = self.current().await?;
            }
        }
        Ok(timeline)
    }

    pub async fn fetch(&self, entry: &Entry) -> Result<Fetched> {
        let resource = entry.segment.resource.clone();
        let cipher = self.cipher(entry, &resource).await?;
        let key = self.source.key.with_number(entry.run).with_number(entry.number);
        // The cache holds what the site sent, and a site may give each visit its own key.
        let key = cipher.map_or(key, |cipher| key.with(cipher.key).with(cipher.iv));
        let site = self.source.site.clone();
        let url = site.entry_url(&entry.base, &resource.uri)?;
        let download = move || match resource.range.clone() {
            Some(range) => Download::part(&site, url.clone(), range).into_media(),
            None => Download::whole(&site, url.clone()).into_media(),
        };
        let (blob, init) = tokio::try_join!(self.source.cached(key, download), self.init(entry))?;
        let kind = self.kind;
        Ok(Fetched { blob, cipher, demux: Box::new(move |bytes| Samples::read(kind, &init, bytes)) })
    }

    /// The true times of an entry's samples, if it has any.
    pub async fn span(&self, entry: &Entry) -> Result<Option<Span>> {
        if let Some(span) = entry.span.get() {
            return Ok(span.clone());
        }
        let fetched = self.fetch(entry).await?;
        let read = async { fetched.samples().await.map(|samples| samples.span()) };
        let span = self.source.resources.with_segment_memory(read).await?;
        Ok(entry.span.get_or_init(|| span).clone())
    }

    /// An entry's init segment, which is empty if it has none.
    pub async fn init(&self, entry: &Entry) -> Result<Bytes> {
        let Some(init) = &entry.segment.init else { return Ok(Bytes::new()) };
        let cipher = self.cipher(entry, init).await?;
        Cipher::decrypt(cipher, self.document(entry, init, "an init segment").await?)
    }

    async fn cipher(&self, entry: &Entry, resource: &Resource) -> Result<Option<Cipher>> {
        let Some(encryption) = &resource.encryption else { return Ok(None) };
        let key = match encryption.key_uri.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
            Some((_, inline)) => STANDARD.decode(inline).unwrap_or_default().into(),
            None => {
                let resource = Resource { uri: (*encryption.key_uri).into(), range: None, encryption: None };
                self.document(entry, &resource, "a key").await?
            }
        };
        let key =
            key[..].try_into().map_err(|_| Fault::Denied("the site sent something else in place of a key".into()));
        Ok(Some(Cipher { key: key?, iv: encryption.iv }))
    }

    async fn document(&self, entry: &Entry, resource: &Resource, what: &str) -> Result<Bytes> {
        let site = &self.source.site;
        let url = site.entry_url(&entry.base, &resource.uri)?;
        let offset = resource.range.as_ref().map_or(0, |range| range.start);
        let key = Key::default().with(url.as_str()).with_number(offset).with_number(entry.segment.period);
        let key = key.with_number(entry.run);
        let mut documents = self.documents.lock().await;
        if let Some(bytes) = documents.get(&key) {
            return Ok(bytes.clone());
        }
        let download = match resource.range.clone() {
            Some(range) => Download::part(site, url, range),
            None => Download::whole(site, url),
        };
        let (bytes, _) = download.document(MAX_DOCUMENT_BYTES, what).await?;
        documents.put(key, bytes.clone());
        Ok(bytes)
    }

    /// A key for these durations and the start of the middle segment, since videos may share their opening.
    async fn fingerprint(&self) -> Result<Key> {
        let entries = &self.known().entries;
        let durations: Vec<_> = entries.iter().flat_map(|entry| entry.segment.seconds.to_be_bytes()).collect();
        let key = self.source.key.with(durations);
        let middle = &entries[entries.len() / 2];
        let resource = &middle.segment.resource;
        let whole = resource.range.clone().unwrap_or(0..SAMPLE_BYTES);
        let range = whole.start..whole.end.min(whole.start.saturating_add(SAMPLE_BYTES));
        let site = &self.source.site;
        let sample = Download::part(site, site.entry_url(&middle.base, &resource.uri)?, range).read(usize::MAX).await?;
        Ok(if resource.encryption.is_some() { key } else { key.with(sample) })
    }
}
