//! What a worker is told of a job.

use crate::preferences::Preferences;
use meshdog_core::video::{Job, Player};
use serde::Serialize;
use url::Url;

#[derive(Serialize)]
pub struct Request<'a> {
    url: &'a Url,
    formats: &'a [String],
    dump_json: Option<&'a [String]>,
    /// Whether a player has failed to play an earlier answer for this URL.
    has_failed: bool,
    pub wishes: Wishes<'a>,
}

/// All that decides the choice among a video's formats.
#[derive(Serialize)]
pub struct Wishes<'a> {
    player: Player,
    selector: Option<&'a str>,
    max_height: Option<u32>,
    protocols: &'a [String],
    codecs: &'a [String],
    max_audio_channels: u32,
    /// Whether the codecs and channels are only our guess at what the player reads.
    has_default_limits: bool,
    /// VRChat's players find no sound in a manifest of separate tracks, but for a caller with nothing to fall
    /// back on it is better than no answer.
    takes_manifests: bool,
    prefer: &'a Preferences,
}

impl<'a> Request<'a> {
    pub fn new(job: &'a Job, prefer: &'a Preferences, has_failed: bool) -> Self {
        let defaults = Job::new(job.url.clone(), job.player);
        let wishes = Wishes {
            player: job.player,
            selector: job.selector.as_deref(),
            max_height: job.max_height,
            protocols: &job.protocols,
            codecs: &job.codecs,
            max_audio_channels: job.max_audio_channels,
            has_default_limits: job.codecs == defaults.codecs && job.max_audio_channels == defaults.max_audio_channels,
            takes_manifests: job.is_patient,
            prefer,
        };
        Self { url: &job.url, formats: &job.formats, dump_json: job.dump_json.as_deref(), has_failed, wishes }
    }
}
