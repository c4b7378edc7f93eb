//! Reading the index of a fragmented file. One `sidx` box may list all the fragments, or list other `sidx` boxes, or
//! list only those that come before the next one.

use crate::error::{Error, Result, ensure, take, unsupported};
use crate::fragment::{self, Cut, Fragment};
use crate::limits::{MAX_FRAGMENTS, MAX_HEAD_BOXES};
use crate::mp4::boxes::{Flags, Header};
use crate::mp4::init::Init;
use crate::partial::{Partial, Stop};
use crate::time::{Span, Time, bounded};
use crate::track::Kind;
use bytes::Buf;
use std::ops::Range;

const TOP_BIT: u32 = 1 << 31;

struct Reference {
    is_index: bool,
    starts_with_key: bool,
    bytes: Range<u64>,
    span: Span,
}

pub fn read(kind: Kind, file: &Partial) -> Result<(Init, Vec<Fragment>), Stop> {
    let moov = next_box(file, 0, |header| Ok(&header.name == b"moov"))?;
    let moov = moov.ok_or_else(|| unsupported("a file that is neither fragmented MP4 nor WebM"))?;
    let init = Init::read(kind, file.get(moov.body.clone())?)?;

    let mut media: Vec<Reference> = Vec::new();
    // The references yet to follow, with the next at the end.
    let mut pending: Vec<Reference> = Vec::new();
    // It only moves forward, so no box is read twice.
    let mut position = moov.body.end;
    loop {
        let reference = pending.pop();
        if let Some(reference) = &reference {
            ensure(reference.bytes.start >= position, Error::Malformed("its index points backwards"))?;
            position = reference.bytes.start;
        }
        match reference {
            Some(reference) if !reference.is_index => {
                position = reference.bytes.end;
                media.push(reference);
            }
            _ => {
                let Some(sidx) = next_box(file, position, |header| is_index_of(&init, file, header))? else { break };
                position = sidx.body.end;
                pending.extend(references(file.get(sidx.body)?, position)?.into_iter().rev());
                ensure(media.len() + pending.len() <= MAX_FRAGMENTS, fragment::TOO_MANY)?;
            }
        }
    }
    let is_whole = pending.is_empty() && next_box(file, position, |header| Ok(&header.name == b"moof"))?.is_none();
    let last = media.last().filter(|_| is_whole).ok_or_else(|| unsupported("an MP4 file without a whole index"))?;
    let end = Cut { position: last.bytes.end, time: last.span.end };
    // A segment must begin with a key frame. An index that does not mark even the first says nothing of them.
    let marks_keys = kind == Kind::Picture && media[0].starts_with_key;
    let cuts = media.iter().filter(|reference| reference.starts_with_key || !marks_keys);
    let cuts = cuts.map(|reference| Cut { position: reference.bytes.start, time: reference.span.start });
    Ok((init, fragment::between(cuts.collect(), end, file.end)?))
}

/// The first wanted box from `position` on, unless the file ends or its samples begin before one.
fn next_box(
    file: &Partial,
    mut position: u64,
    is_wanted: impl Fn(&Header) -> Result<bool, Stop>,
) -> Result<Option<Header>, Stop> {
    for _ in 0..MAX_HEAD_BOXES {
        if file.end.saturating_sub(position) < 8 {
            return Ok(None);
        }
        let header = Header::at(file, position)?;
        if is_wanted(&header)? {
            return Ok(Some(header));
        }
        if matches!(&header.name, b"moof" | b"mdat") {
            return Ok(None);
        }
        position = header.body.end;
    }
    Err(Error::TooLarge("the boxes before an index").into())
}

fn is_index_of(init: &Init, file: &Partial, header: &Header) -> Result<bool, Stop> {
    if &header.name != b"sidx" {
        return Ok(false);
    }
    let id = file.peek(header.body.start, 8)?.try_get_u64()? as u32;
    Ok(id == init.id || init.defaults.len() <= 1)
}

/// `anchor` is the position after the box.
fn references(mut sidx: &[u8], anchor: u64) -> Result<Vec<Reference>> {
    let width = Flags::read(&mut sidx)?.width();
    take(&mut sidx, 4)?;
    let timescale = sidx.try_get_u32()?;
    ensure(timescale > 0, Error::Malformed("its index has no timescale"))?;
    let mut ticks = bounded(sidx.try_get_uint(width)? as i64);
    let mut position = anchor.saturating_add(sidx.try_get_uint(width)?);
    let count = sidx.try_get_u32()? as u16;
    let references = take(&mut sidx, 12 * usize::from(count))?.chunks(12).map(|mut fields| {
        let [size, duration, access] = std::array::from_fn(|_| fields.get_u32());
        let bytes = position..position.saturating_add((size & !TOP_BIT).into());
        let start = Time::from_ticks(ticks, timescale);
        position = bytes.end;
        ticks += i64::from(duration);
        let span = start..Time::from_ticks(ticks, timescale);
        Reference { is_index: size & TOP_BIT != 0, starts_with_key: access & TOP_BIT != 0, bytes, span }
    });
    Ok(references.collect())
}
