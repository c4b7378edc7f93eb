//! A list of segments, from an HLS playlist or from a DASH manifest's fragments.

use super::attributes::attribute;
use super::{LIVE_SEGMENTS, MAX_SEGMENT_SECONDS, MAX_SEGMENTS};
use crate::fault::{Fault, Result};
use meshdog_core::video::Fragment;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

/// The segments of one track.
#[derive(Debug, Default)]
pub struct MediaPlaylist {
    /// All of them or, until it has ended, the latest.
    pub segments: VecDeque<Segment>,
    /// The longest that the site says a segment can be.
    pub target_seconds: f64,
    /// Whether no segment will be added.
    pub has_ended: bool,
}

/// One segment.
#[derive(Clone, Debug, PartialEq)]
pub struct Segment {
    /// Where its bytes are.
    pub resource: Resource,
    /// The init segment that describes it.
    pub init: Option<Arc<Resource>>,
    /// How long it plays.
    pub seconds: f64,
    /// Its media sequence number.
    pub sequence: u64,
    /// Its discontinuity sequence number. Timestamps run on only within one period.
    pub period: u64,
    /// Whether the segment before it belongs to another period.
    pub starts_period: bool,
}

/// Bytes at a site.
#[derive(Clone, Debug, PartialEq)]
pub struct Resource {
    /// It may be relative to the playlist.
    pub uri: Box<str>,
    /// The part of that file, if not all of it.
    pub range: Option<Range<u64>>,
    /// How it is encrypted.
    pub encryption: Option<Encryption>,
}

/// AES-128 of a whole segment.
#[derive(Clone, Debug, PartialEq)]
pub struct Encryption {
    /// Where the key is.
    pub key_uri: Arc<str>,
    /// The initialisation vector.
    pub iv: [u8; 16],
}

/// What the tags so far say of the next segment.
#[derive(Default)]
struct Next<'a> {
    seconds: Option<f64>,
    range: Option<&'a str>,
    previous_range_end: u64,
    sequence: u64,
    period: u64,
    starts_period: bool,
    is_gap: bool,
    init: Option<Arc<Resource>>,
    key_uri: Option<Arc<str>>,
    iv: Option<u128>,
    has_drm_key: bool,
}

impl MediaPlaylist {
    pub(super) fn parse<'a>(lines: impl Iterator<Item = &'a str> + Clone) -> Result<Self> {
        let has_ended = lines.clone().any(|line| matches!(line, "#EXT-X-ENDLIST" | "#EXT-X-PLAYLIST-TYPE:VOD"));
        let mut playlist = Self { has_ended, ..Self::default() };
        let mut next = Next::default();
        for line in lines {
            let (tag, value) = line.split_once(':').unwrap_or((line, ""));
            let is_head = playlist.segments.is_empty();
            match tag {
                "#EXT-X-TARGETDURATION" => playlist.target_seconds = seconds(value.trim().parse().ok())?,
                "#EXT-X-MEDIA-SEQUENCE" if is_head => next.sequence = number(value)?,
                "#EXT-X-DISCONTINUITY-SEQUENCE" if is_head => next.period = number(value)?,
                "#EXTINF" => {
                    next.seconds = Some(seconds(value.split(',').next().and_then(|it| it.trim().parse().ok()))?)
                }
                "#EXT-X-BYTERANGE" => next.range = Some(value),
                "#EXT-X-DISCONTINUITY" => next.start_period(),
                "#EXT-X-GAP" => next.is_gap = true,
                "#EXT-X-KEY" => next.set_key(value)?,
                "#EXT-X-MAP" => next.set_init(value, has_ended && !is_head)?,
                _ if line.starts_with('#') => {}
                // Some live servers pad a young stream with segments that do not exist.
                _ if next.is_gap && is_head => drop(next.take(line)?),
                _ => playlist.push(next.take(line)?)?,
            }
        }
        Ok(playlist)
    }

    /// The list that a DASH track's fragments make.
    pub fn of_fragments(fragments: &[Fragment]) -> Result<Self> {
        let mut playlist = Self { has_ended: true, ..Self::default() };
        let mut next = Next::default();
        for fragment in fragments {
            if fragment.seconds.is_some() {
                next.seconds = Some(seconds(fragment.seconds)?);
                playlist.push(next.take(&fragment.url)?)?;
                continue;
            }
            if !playlist.segments.is_empty() {
                next.start_period();
            }
            next.init = Some(Arc::new(next.resource(&fragment.url, None)));
        }
        Ok(playlist)
    }

    fn push(&mut self, segment: Segment) -> Result<()> {
        if self.segments.len() == MAX_SEGMENTS {
            return Err(Fault::Unusable(format!("a playlist has more than {MAX_SEGMENTS} segments")));
        }
        if !self.has_ended && self.segments.len() == LIVE_SEGMENTS {
            self.segments.pop_front();
        }
        self.segments.push_back(segment);
        Ok(())
    }
}

impl Next<'_> {
    fn take(&mut self, uri: &str) -> Result<Segment> {
        if self.has_drm_key && self.key_uri.is_none() {
            return Err(meshdog_remux::Error::Encrypted.into());
        }
        let range = self.range.take().map(|text| byte_range(text, self.previous_range_end)).transpose()?;
        self.previous_range_end = range.as_ref().map_or(0, |range| range.end);
        let segment = Segment {
            resource: self.resource(uri, range),
            init: self.init.clone(),
            seconds: self.seconds.take().ok_or_else(|| malformed("a segment without a duration"))?,
            sequence: self.sequence,
            period: self.period,
            starts_period: std::mem::take(&mut self.starts_period),
        };
        self.sequence += 1;
        self.is_gap = false;
        Ok(segment)
    }

    fn resource(&self, uri: &str, range: Option<Range<u64>>) -> Resource {
        let iv = self.iv.unwrap_or(self.sequence.into()).to_be_bytes();
        Resource { uri: uri.into(), range, encryption: self.key_uri.clone().map(|key_uri| Encryption { key_uri, iv }) }
    }

    fn start_period(&mut self) {
        self.period += u64::from(!self.starts_period);
        self.starts_period = true;
    }

    /// A segment may have a key in each of several formats. Only a plain AES-128 one is of use.
    fn set_key(&mut self, list: &str) -> Result<()> {
        let method = attribute(list, "METHOD");
        let is_plain = attribute(list, "KEYFORMAT").is_none_or(|format| format == "identity");
        self.has_drm_key = method != Some("NONE") && !(is_plain && method == Some("AES-128"));
        if is_plain {
            self.key_uri = None;
        }
        if is_plain && method == Some("AES-128") {
            self.key_uri = Some(attribute(list, "URI").ok_or_else(|| malformed("a key without a URI"))?.into());
            let iv = attribute(list, "IV").map(|text| u128::from_str_radix(text.get(2..).unwrap_or_default(), 16));
            self.iv = iv.transpose().map_err(|_| malformed("an IV that is no number"))?;
        }
        Ok(())
    }

    /// The gateway serves one init segment for each period, so a change of it starts a period where numbers allow.
    fn set_init(&mut self, list: &str, may_start_period: bool) -> Result<()> {
        let uri = attribute(list, "URI").ok_or_else(|| malformed("a map without a URI"))?;
        let range = attribute(list, "BYTERANGE").map(|text| byte_range(text, 0)).transpose()?;
        if may_start_period && self.init.as_ref().is_none_or(|it| &*it.uri != uri || it.range != range) {
            self.start_period();
        }
        self.init = Some(Arc::new(self.resource(uri, range)));
        Ok(())
    }
}

fn malformed(what: &str) -> Fault {
    Fault::Unusable(format!("a playlist has {what}"))
}

fn seconds(value: Option<f64>) -> Result<f64> {
    value.filter(|it| (0.0..=MAX_SEGMENT_SECONDS).contains(it)).ok_or_else(|| malformed("an impossible duration"))
}

/// At most 2^63, so that adding to it cannot overflow.
fn number(text: &str) -> Result<u64> {
    let number = text.trim().parse::<i64>().ok().and_then(|number| number.try_into().ok());
    number.ok_or_else(|| malformed("an impossible number"))
}

/// `LENGTH[@OFFSET]`.
fn byte_range(text: &str, default_offset: u64) -> Result<Range<u64>> {
    let (length, offset) = match text.split_once('@') {
        Some((length, offset)) => (number(length)?, number(offset)?),
        None => (number(text)?, default_offset),
    };
    Ok(offset..offset.checked_add(length).ok_or_else(|| malformed("an impossible range"))?)
}
