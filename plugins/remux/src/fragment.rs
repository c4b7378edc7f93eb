use crate::error::{Error, Result, ensure};
use crate::limits::{MAX_FRAGMENT_BYTES, MAX_FRAGMENTS};
use crate::time::{Span, Time};
use std::ops::Range;

/// One entry of a file's index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fragment {
    /// Where it lies in the file.
    pub bytes: Range<u64>,
    /// When the index says that it is presented.
    pub span: Span,
}

pub(crate) const TOO_LARGE: Error = Error::TooLarge("the size of a fragment");
pub(crate) const TOO_MANY: Error = Error::TooLarge("the fragments of a file");

/// A place at which a file can be cut.
pub(crate) struct Cut {
    pub position: u64,
    pub time: Time,
}

/// The fragments from each cut to the next, and from the last to `end`. A cut that is no later than the one before is
/// passed over, so that no fragment is empty in bytes or in time.
pub(crate) fn between(mut cuts: Vec<Cut>, end: Cut, file_size: u64) -> Result<Vec<Fragment>> {
    ensure(end.position <= file_size, Error::Malformed("its index passes the end of the file"))?;
    cuts.retain(|cut| cut.position < end.position);
    cuts.dedup_by(|cut, before| cut.position <= before.position || cut.time <= before.time);
    ensure(cuts.len() <= MAX_FRAGMENTS, TOO_MANY)?;
    let last = cuts.last().ok_or(Error::Malformed("its index is empty"))?;
    // A last fragment of one frame may be listed with no duration.
    cuts.push(Cut { time: end.time.max(last.time + Time::from_ticks(1, 1000)), ..end });
    let fragments = cuts.array_windows().map(|[start, end]| {
        ensure(end.position - start.position <= MAX_FRAGMENT_BYTES as u64, TOO_LARGE)?;
        Ok(Fragment { bytes: start.position..end.position, span: start.time..end.time })
    });
    fragments.collect()
}
