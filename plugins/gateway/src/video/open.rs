//! Opens the tracks that an engine found, as the kind of video that their player reads.

use super::Video;
use super::indexed::Indexed;
use super::joined_file::JoinedFile;
use super::joined_stream::{JoinedStream, Rendition};
use super::relayed_file::RelayedFile;
use super::relayed_stream::RelayedStream;
use super::segmented::{Loaded, Segmented, load};
use super::source::Source;
use crate::cache::key::Key;
use crate::fault::{Fault, Result};
use crate::playlist::{MediaPlaylist, Playlist};
use crate::resources::Resources;
use crate::site::Site;
use crate::site::cookies::Jar;
use crate::ticket::Ticket;
use jiff::Timestamp;
use meshdog_core::video::{Track, TrackKind, Tracks};
use meshdog_remux::Kind;
use std::sync::Arc;
use std::time::Duration;

/// A track whose playlist, if it has one, has been read.
struct Located {
    source: Source,
    list: Option<Loaded<MediaPlaylist>>,
}

/// Reads just enough to know that `tracks` will play. The fingerprint in `ticket` is not looked at.
pub async fn open(tracks: &Tracks, ticket: &Ticket, resources: &Arc<Resources>) -> Result<Video> {
    let wait = time_until_available(tracks);
    if !wait.is_zero() {
        tokio::time::sleep(wait).await;
    }
    let opening = Opening { tracks, ticket, resources, jar: Arc::new(Jar::new(tracks.cookies.clone())) };
    let (main, sound) = match &tracks.sound {
        None => opening.locate(&tracks.main).await?,
        Some(sound) => {
            let ((main, _), (sound, _)) = tokio::try_join!(opening.locate(&tracks.main), opening.locate(sound))?;
            (main, Some(sound))
        }
    };
    let is_live = main.list.as_ref().is_some_and(|list| ticket.is_live || !list.playlist.has_ended);
    let Some(sound) = sound else {
        return Ok(match main.list {
            None => Video::RelayedFile(RelayedFile::open(main.source).await?),
            Some(list) => {
                let track = Segmented::open(main.source, Kind::Picture, list, is_live).await?;
                Video::RelayedStream(RelayedStream::open(track).await?.into())
            }
        });
    };
    Ok(match tokio::try_join!(main.open(Kind::Picture, is_live), sound.open(Kind::Sound, is_live))? {
        (Rendition::Indexed(picture), Rendition::Indexed(sound)) if ticket.is_for_unity => {
            Video::JoinedFile(JoinedFile { picture, sound, layout: Arc::default() })
        }
        (picture, sound) => Video::JoinedStream(JoinedStream::open(picture, sound).await?),
    })
}

/// How long the site will still refuse `tracks`, as YouTube does for the length of an advert.
pub fn time_until_available(tracks: &Tracks) -> Duration {
    tracks.media.available_at.and_then(|at| Timestamp::now().duration_until(at).try_into().ok()).unwrap_or_default()
}

struct Opening<'a> {
    tracks: &'a Tracks,
    ticket: &'a Ticket,
    resources: &'a Arc<Resources>,
    jar: Arc<Jar>,
}

impl Opening<'_> {
    /// The track and, if it is a master playlist that keeps its sound apart, that sound.
    async fn locate(&self, track: &Track) -> Result<(Located, Option<Located>)> {
        if self.ticket.is_for_unity && track.kind != TrackKind::File {
            return Err(Fault::unusable("the Unity player reads no HLS or DASH"));
        }
        let Resources { clients, node, metrics, .. } = &**self.resources;
        let site =
            Site::new(track, &self.tracks.route, self.jar.clone(), clients, node.clone(), metrics.clone()).await?;
        let url = site.url.clone();
        // A page can claim any id, so it is the source that keeps one site's bytes from another's.
        let key = Key::default().with(&self.ticket.source).with(&self.tracks.video_id).with(&track.format_id);
        let source = Source { site: Arc::new(site), key, resources: self.resources.clone() };
        let list = match &track.kind {
            TrackKind::File => None,
            TrackKind::Fragments(_) if self.tracks.is_live => return Err(Fault::unusable("live DASH is not served")),
            TrackKind::Fragments(fragments) => {
                Some(Loaded { playlist: MediaPlaylist::of_fragments(fragments)?, base: url.clone(), url })
            }
            TrackKind::Hls => match load(&source, url).await? {
                Loaded { playlist: Playlist::Master(master), base, .. } => {
                    let choice = master.choose(self.ticket.max_height);
                    let choice = choice.ok_or_else(|| Fault::unusable("a playlist has no variants"))?;
                    let variant = async |uri, role| {
                        let list = load(&source, source.site.entry_url(&base, uri)?).await?.into_media()?;
                        let source = Source { key: key.with(role), ..source.clone() };
                        Ok::<_, Fault>(Located { source, list: Some(list) })
                    };
                    let main = variant(choice.main, "main").await?;
                    let Some(sound) = choice.sound else { return Ok((main, None)) };
                    return Ok((main, Some(variant(sound, "sound").await?)));
                }
                media => Some(media.into_media()?),
            },
        };
        Ok((Located { source, list }, None))
    }
}

impl Located {
    async fn open(self, kind: Kind, is_live: bool) -> Result<Rendition> {
        Ok(match self.list {
            None => Rendition::Indexed(Indexed::open(self.source, kind).await?),
            Some(list) => Rendition::Segmented(Segmented::open(self.source, kind, list, is_live).await?.into()),
        })
    }
}
