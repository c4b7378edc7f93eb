//! An MP4 file is a tree of boxes, each with its size and a name of four letters.

use crate::error::{Error, Result, TRUNCATED, ensure, take, unsupported};
use crate::partial::{Partial, Stop};
use bytes::{Buf, BufMut};
use std::ops::Range;

pub type Name = [u8; 4];

const LONGEST_HEADER: u64 = 16;

/// Where a box lies.
pub struct Header {
    pub name: Name,
    pub start: u64,
    pub body: Range<u64>,
}

impl Header {
    /// Reads the first `bytes` of the box that begins `within`. Its end is not checked.
    fn read(mut bytes: &[u8], within: Range<u64>) -> Result<Self> {
        let available = bytes.len();
        let size = bytes.try_get_u32()?;
        let name = bytes.try_get_u32()?.to_be_bytes();
        let size = match size {
            0 => within.end - within.start,
            1 => bytes.try_get_u64()?,
            size => size.into(),
        };
        let header_size = (available - bytes.len()) as u64;
        ensure(size >= header_size, Error::Malformed("a box is smaller than its header"))?;
        Ok(Self { name, start: within.start, body: within.start + header_size..within.start.saturating_add(size) })
    }

    pub fn at(file: &Partial, position: u64) -> Result<Self, Stop> {
        Ok(Self::read(file.peek(position, LONGEST_HEADER)?, position..file.end)?)
    }
}

/// A box that is in memory.
pub struct Child<'a> {
    pub name: Name,
    /// Within its parent's body.
    pub start: usize,
    pub whole: &'a [u8],
    pub body: &'a [u8],
}

/// The boxes in a body, up to the first error. A few bytes left over are padding.
pub fn children(parent: &[u8]) -> impl Iterator<Item = Result<Child<'_>>> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = parent.get(start..).filter(|rest| rest.len() >= 8)?;
        let child = Header::read(rest, 0..rest.len() as u64).and_then(|Header { name, body, .. }| {
            let whole = usize::try_from(body.end).ok().and_then(|end| rest.get(..end)).ok_or(TRUNCATED)?;
            Ok(Child { name, start, whole, body: &whole[body.start as usize..] })
        });
        start += child.as_ref().map_or(rest.len(), |child| child.whole.len());
        Some(child)
    })
}

/// The bodies of the boxes with that name.
pub fn all<'a>(parent: &'a [u8], name: &Name) -> impl Iterator<Item = Result<&'a [u8]>> {
    children(parent).filter_map(move |child| child.map(|it| (it.name == *name).then_some(it.body)).transpose())
}

pub fn find<'a>(parent: &'a [u8], name: &Name) -> Result<Option<&'a [u8]>> {
    all(parent, name).next().transpose()
}

pub fn require<'a>(parent: &'a [u8], name: &Name) -> Result<&'a [u8]> {
    find(parent, name)?.ok_or_else(|| unsupported(format!("media that has no `{}` box", name.escape_ascii())))
}

/// The version and flags that begin most bodies.
#[derive(Clone, Copy)]
pub struct Flags(pub u32);

impl Flags {
    /// Version 1, in which times and positions take 64 bits.
    pub const WIDE: u32 = 1 << 24;

    pub fn read(body: &mut &[u8]) -> Result<Self> {
        Ok(Self(body.try_get_u32()?))
    }

    /// The narrowest version that holds a time.
    pub fn holding(time: u64) -> Self {
        Self(if time > i32::MAX as u64 { Self::WIDE } else { 0 })
    }

    pub fn has(self, flag: u32) -> bool {
        self.0 & flag != 0
    }

    /// The size of a time or a position.
    pub fn width(self) -> usize {
        if self.has(Self::WIDE) { 8 } else { 4 }
    }

    /// Reads the field that a flag announces.
    pub fn field(self, flag: u32, body: &mut &[u8]) -> Result<Option<u32>> {
        Ok(self.has(flag).then(|| body.try_get_u32()).transpose()?)
    }
}

/// The field after the two dates: the timescale in `mvhd` and `mdhd`, and the track's id in `tkhd`.
pub fn field_after_dates(mut body: &[u8]) -> Result<u32> {
    let flags = Flags::read(&mut body)?;
    take(&mut body, 2 * flags.width())?;
    Ok(body.try_get_u32()?)
}

pub fn write(out: &mut Vec<u8>, name: &Name, body: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.put_u32(0);
    out.put_slice(name);
    body(out);
    let size = (out.len() - start) as u32;
    (&mut out[start..]).put_u32(size);
}

/// Writes a box whose body is a row of 32-bit fields.
pub fn write_fields(out: &mut Vec<u8>, name: &Name, fields: &[u32]) {
    write(out, name, |out| fields.iter().for_each(|&field| out.put_u32(field)));
}
