//! Reading the index of a WebM file: its `Cues`, which come before the clusters or are named by the `SeekHead`.

use crate::error::{Error, Result, TRUNCATED, ensure, unsupported};
use crate::fragment::{self, Cut, Fragment};
use crate::limits::{MAX_FRAGMENTS, MAX_HEAD_BOXES};
use crate::partial::{Partial, Stop};
use crate::time::Time;
use crate::track::Kind;
use crate::webm::ebml::{self, CLUSTER, INFO, LONGEST_HEADER, SEGMENT, TRACKS, find_unsigned};
use crate::webm::init::Init;
use std::ops::Range;

const SEEK_HEAD: u32 = 0x114d_9b74;
const SEEK: u32 = 0x4dbb;
const SEEK_ID: u32 = 0x53ab;
const SEEK_POSITION: u32 = 0x53ac;
const CUES: u32 = 0x1c53_bb6b;
const CUE_POINT: u32 = 0xbb;
const CUE_TIME: u32 = 0xb3;
const CUE_TRACK_POSITIONS: u32 = 0xb7;
const CUE_TRACK: u32 = 0xf7;
const CUE_CLUSTER_POSITION: u32 = 0xf1;

/// What comes before the first cluster.
#[derive(Default)]
struct Head<'a> {
    /// The body of the segment, from whose start the file's positions count.
    segment: Range<u64>,
    info: Option<&'a [u8]>,
    tracks: Option<&'a [u8]>,
    cues: Option<u64>,
    first_cluster: u64,
}

pub fn read(kind: Kind, file: &Partial) -> Result<(Init, Vec<Fragment>), Stop> {
    let head = read_head(file)?;
    let init = Init::new(kind, head.info, head.tracks)?;
    let position = head.cues.ok_or_else(|| unsupported("a WebM file without an index"))?;
    let (id, cues) = element_at(file, position)?;
    ensure(id == CUES, Error::Malformed("its index is not where it says"))?;
    let mut cuts = cuts(&init, file.get(cues)?, head.segment.start)?;
    // The clusters before the first cue belong to the first fragment.
    if let Some(first) = cuts.first_mut() {
        first.position = head.first_cluster;
    }
    let end = Cut {
        position: if position > head.first_cluster { position } else { head.segment.end },
        time: init.duration.map_or_else(|| guess_end(&cuts), |duration| duration - init.track.lead_in),
    };
    Ok((init, fragment::between(cuts, end, file.end)?))
}

/// The id of an element, and where its body lies.
fn element_at(file: &Partial, position: u64) -> Result<(u32, Range<u64>), Stop> {
    let bytes = file.peek(position, LONGEST_HEADER)?;
    let mut rest = bytes;
    let (id, size) = ebml::header(&mut rest)?;
    let start = position + (bytes.len() - rest.len()) as u64;
    Ok((id, start..size.map_or(file.end, |size| start.saturating_add(size))))
}

fn read_head(file: &Partial) -> Result<Head<'_>, Stop> {
    let mut head = Head::default();
    let mut position = 0;
    for _ in 0..MAX_HEAD_BOXES {
        let (id, body) = element_at(file, position)?;
        let next = if id == SEGMENT { body.start } else { body.end };
        match id {
            SEGMENT => head.segment = body,
            INFO => head.info = Some(file.get(body)?),
            TRACKS => head.tracks = Some(file.get(body)?),
            CUES => head.cues = Some(position),
            SEEK_HEAD => head.cues = head.cues.or(seek_cues(file.get(body)?, head.segment.start)?),
            CLUSTER => return Ok(Head { first_cluster: position, ..head }),
            _ => {}
        }
        position = next;
    }
    Err(Error::TooLarge("the elements before an index").into())
}

fn seek_cues(seek_head: &[u8], base: u64) -> Result<Option<u64>> {
    for seek in ebml::all(seek_head, SEEK) {
        let seek = seek?;
        if find_unsigned(seek, SEEK_ID)? == Some(CUES.into()) {
            return Ok(find_unsigned(seek, SEEK_POSITION)?.map(|position| base.saturating_add(position)));
        }
    }
    Ok(None)
}

fn cuts(init: &Init, cues: &[u8], base: u64) -> Result<Vec<Cut>> {
    let mut cuts: Vec<Cut> = Vec::new();
    for point in ebml::all(cues, CUE_POINT) {
        let point = point?;
        let time = init.time(find_unsigned(point, CUE_TIME)?.ok_or(TRUNCATED)?) - init.track.lead_in;
        for positions in ebml::all(point, CUE_TRACK_POSITIONS) {
            let positions = positions?;
            let position = base.saturating_add(find_unsigned(positions, CUE_CLUSTER_POSITION)?.ok_or(TRUNCATED)?);
            // The sound of a file with both tracks has no cues of its own, and can be cut at any cluster.
            let is_ours = init.track.kind == Kind::Sound || find_unsigned(positions, CUE_TRACK)? == Some(init.number);
            if is_ours && cuts.last().is_none_or(|last| last.position < position) {
                ensure(cuts.len() < MAX_FRAGMENTS, fragment::TOO_MANY)?;
                cuts.push(Cut { position, time });
            }
        }
    }
    Ok(cuts)
}

/// Takes the last fragment to be as long as the one before.
fn guess_end(cuts: &[Cut]) -> Time {
    cuts.last_chunk().map_or(Time::ZERO, |[before, last]| last.time + (last.time - before.time))
}
