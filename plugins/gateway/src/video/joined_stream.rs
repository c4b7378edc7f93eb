//! HLS whose segments hold a picture and a sound that the site keeps apart: one for each segment of the picture.

use super::indexed::Indexed;
use super::listing::Packaging;
use super::segmented::Segmented;
use super::sound::{self, Wanted, unwrapped};
use super::source::{Fetched, Source};
use super::timeline::Timeline;
use crate::cache::blob::Blob;
use crate::fault::{Fault, Result};
use crate::sniff::MediaType;
use futures_util::future::try_join_all;
use meshdog_remux::{Container, Joiner, Samples, Span, Time, Track, limits};

/// Tracks that start further apart than this count their time from different zeros.
const FURTHEST_APART: Time = Time(10_000_000_000);

/// A track of either layout.
pub enum Rendition {
    Indexed(Indexed),
    Segmented(Box<Segmented>),
}

pub struct JoinedStream {
    pub picture: Rendition,
    pub sound: Rendition,
    pub packaging: Packaging,
    /// Describes the sound in a segment that has none.
    sound_track: Track,
    sound_shift: Time,
}

/// The downloads that make one segment.
struct Parts {
    picture: Fetched,
    /// Each with the span that it is cut by.
    sounds: Vec<(Fetched, Span)>,
    share: Span,
}

impl Rendition {
    pub fn source(&self) -> &Source {
        match self {
            Self::Indexed(track) => &track.source,
            Self::Segmented(track) => &track.source,
        }
    }

    pub fn is_live(&self) -> bool {
        matches!(self, Self::Segmented(track) if track.is_live())
    }

    pub fn weight(&self) -> usize {
        match self {
            Self::Indexed(track) => track.weight(),
            Self::Segmented(track) => track.known().weight,
        }
    }

    /// Its description, and the time at which a player starts in it.
    async fn start(&self) -> Result<(Track, Time)> {
        let track = match self {
            Self::Indexed(Indexed { index, .. }) => {
                return Ok((index.track().clone(), index.fragments()[0].span.start));
            }
            Self::Segmented(track) => track,
        };
        let timeline = track.known();
        let fetched = track.fetch(&timeline.entries[timeline.starting_place(track.is_live())]).await?;
        let describe = |it: Samples| (it.track().clone(), it.span().map_or(Time::ZERO, |span| span.start));
        track.source.resources.with_segment_memory(async { fetched.samples().await.map(describe) }).await
    }
}

impl JoinedStream {
    pub async fn open(picture: Rendition, sound: Rendition) -> Result<Self> {
        let ((picture_track, picture_start), (sound_track, sound_start)) =
            tokio::try_join!(picture.start(), sound.start())?;
        let packaging = match Joiner::new(&picture_track, Some(&sound_track))?.container() {
            Container::MpegTs => Packaging { segment_type: MediaType::MPEG_TS, has_init: false },
            Container::FragmentedMp4 => Packaging::FRAGMENTED_MP4,
        };
        let apart = picture_start - unwrapped(sound_start, picture_start);
        let needs_shift = !picture.is_live() && apart.max(Time::ZERO - apart) > FURTHEST_APART;
        let sound_shift = if needs_shift { picture_start - sound_start } else { Time::ZERO };
        Ok(Self { picture, sound, packaging, sound_track, sound_shift })
    }

    pub async fn playlist(&self) -> Result<String> {
        match &self.picture {
            Rendition::Indexed(track) => Ok(self.packaging.list_index(&track.index)),
            // A segment's sound ends where the next one starts, so the newest must wait.
            Rendition::Segmented(track) => {
                Ok(self.packaging.list_timeline(&*track.current().await?, track.is_live(), 1))
            }
        }
    }

    pub async fn init(&self, period: u64) -> Result<Vec<u8>> {
        let joiner = match &self.picture {
            Rendition::Indexed(track) => Joiner::new(track.index.track(), Some(&self.sound_track))?,
            Rendition::Segmented(track) => {
                let timeline = track.current().await?;
                let places = timeline.period(period);
                let last = places.clone().last().ok_or(Fault::NotFound)?;
                let place = timeline.starting_place(track.is_live()).clamp(places.start, last);
                let parts = self.parts(timeline.entries[place].number).await?;
                let read = async { self.read(&parts).await.map(|(joiner, ..)| joiner) };
                track.source.resources.with_segment_memory(read).await?
            }
        };
        joiner.init().ok_or(Fault::NotFound)
    }

    pub async fn segment(&self, number: u64) -> Result<Blob> {
        let parts = self.parts(number).await?;
        let resources = &self.picture.source().resources;
        let join = async {
            let joined = {
                let (joiner, picture, sounds) = self.read(&parts).await?;
                joiner.segment(number, &picture, &sounds)?
            };
            resources.cache.hold(joined.into()).await
        };
        resources.with_segment_memory(join).await
    }

    /// Downloads what segment `number` is made of, if it is listed.
    pub async fn prefetch(&self, number: u64) -> Result<()> {
        match &self.picture {
            Rendition::Segmented(track) if track.is_live() => {
                track.fetch(track.known().get(number).ok_or(Fault::NotFound)?).await.map(drop)
            }
            _ => self.parts(number).await.map(drop),
        }
    }

    async fn read(&self, parts: &Parts) -> Result<(Joiner, Samples, Vec<Samples>)> {
        if parts.sounds.iter().map(|(sound, _)| sound.blob.size() as u64).sum::<u64>()
            > limits::MAX_FRAGMENT_BYTES as u64
        {
            return Err(Fault::unusable("the sound of one segment is too large"));
        }
        let picture = parts.picture.samples().await?;
        let mut sounds = Vec::new();
        for (sound, span) in &parts.sounds {
            sounds.push(sound.samples().await?.shift(self.sound_shift).cut(span, &parts.share));
        }
        let sound_track = sounds.last().map_or(&self.sound_track, Samples::track);
        Ok((Joiner::new(picture.track(), Some(sound_track))?, picture, sounds))
    }

    async fn parts(&self, number: u64) -> Result<Parts> {
        let (picture, (sounds, share)) = match &self.picture {
            Rendition::Indexed(track) => {
                let fragments = track.index.fragments();
                let place = usize::try_from(number).ok().filter(|&it| it < fragments.len()).ok_or(Fault::NotFound)?;
                let start = fragments[place].span.start;
                let listed_start = start - fragments[0].span.start;
                let wanted = Wanted { share: track.index.share(place), start, listed_start, period: None };
                tokio::try_join!(track.fetch(place), self.sounds(wanted))?
            }
            Rendition::Segmented(track) => {
                let timeline = track.reaching(number.saturating_add(1)).await?;
                let entry = timeline.get(number).ok_or(Fault::NotFound)?;
                let sounds = async { self.sounds(self.wanted(track, &timeline, number).await?).await };
                tokio::try_join!(track.fetch(entry), sounds)?
            }
        };
        Ok(Parts { picture, sounds, share })
    }

    /// The share of a segment runs from its first frame to the next segment's.
    async fn wanted(&self, picture: &Segmented, timeline: &Timeline, number: u64) -> Result<Wanted> {
        let entry = timeline.get(number).ok_or(Fault::NotFound)?;
        let next = timeline.get(number + 1);
        if next.is_none() && !timeline.has_ended {
            return Err(Fault::NotFound);
        }
        let next_in_period = next.filter(|next| !next.segment.starts_period);
        let next_span = async {
            let Some(next) = next_in_period else { return Ok(None) };
            picture.span(next).await
        };
        let sound_timeline = async {
            let Rendition::Segmented(sound) = &self.sound else { return Ok(None) };
            sound.current().await.map(Some)
        };
        let (span, next_span, sound_timeline) = tokio::try_join!(picture.span(entry), next_span, sound_timeline)?;
        let span = span.ok_or_else(|| Fault::unusable("a segment has no picture"))?;

        let period = entry.segment.period;
        let has_same_periods = sound_timeline.as_ref().is_some_and(|sound| match picture.is_live() {
            true => !sound.period(period).is_empty(),
            false => sound.last_period() == timeline.last_period(),
        });
        let is_first = entry.segment.starts_period && (has_same_periods || number == 0);
        let is_last = next.is_none() || (has_same_periods && next_in_period.is_none());
        let end = next_span.map_or(span.end, |next| unwrapped(next.start, span.start));
        // Two live playlists have only their ends in common.
        let offset = match sound_timeline {
            Some(sound) if picture.is_live() => sound.listed_end() - timeline.listed_end(),
            _ => Time::ZERO,
        };
        Ok(Wanted {
            share: (if is_first { Time::MIN } else { span.start })..(if is_last { Time::MAX } else { end }),
            start: span.start,
            listed_start: entry.listed_start + offset,
            period: has_same_periods.then_some(period),
        })
    }

    async fn sounds(&self, wanted: Wanted) -> Result<(Vec<(Fetched, Span)>, Span)> {
        let shift = self.sound_shift;
        let sounds = match &self.sound {
            Rendition::Indexed(track) => {
                let places = track.index.overlapping(&(wanted.share.start - shift..wanted.share.end - shift));
                let fetch = |place: usize| async move {
                    let span = &track.index.fragments()[place].span;
                    Ok::<_, Fault>((track.fetch(place).await?, span.start + shift..span.end + shift))
                };
                try_join_all(places.take(sound::MOST_SEGMENTS).map(fetch)).await?
            }
            Rendition::Segmented(track) => {
                let fetch = |it: sound::Found| async move { Ok::<_, Fault>((track.fetch(&it.entry).await?, it.span)) };
                try_join_all(sound::find(track, shift, &wanted).await?.into_iter().map(fetch)).await?
            }
        };
        Ok((sounds, wanted.share))
    }
}
