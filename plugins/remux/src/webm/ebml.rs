//! A WebM file is a tree of elements, each with an id and a size.

use crate::error::{Error, Result, TRUNCATED, ensure, take};
use bytes::Buf;

pub const SEGMENT: u32 = 0x1853_8067;
pub const INFO: u32 = 0x1549_a966;
pub const TRACKS: u32 = 0x1654_ae6b;
pub const CLUSTER: u32 = 0x1f43_b675;

pub const LONGEST_HEADER: u64 = 12;

pub fn is_webm(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x1a, 0x45, 0xdf, 0xa3])
}

/// A number whose leading zeros give its width.
pub struct Number {
    pub value: u64,
    /// The bits that the value takes.
    pub bits: u32,
}

pub fn number(bytes: &mut &[u8]) -> Result<Number> {
    let width = bytes.first().ok_or(TRUNCATED)?.leading_zeros() + 1;
    ensure(width <= 8, Error::Malformed("a number is too wide"))?;
    let bits = 7 * width;
    Ok(Number { value: bytes.try_get_uint(width as usize)? ^ 1 << bits, bits })
}

/// Reads an element's id, and its size unless that is left open.
pub fn header(bytes: &mut &[u8]) -> Result<(u32, Option<u64>)> {
    let id = number(bytes)?;
    let id = u32::try_from(id.value | 1 << id.bits).map_err(|_| Error::Malformed("an element's id is too wide"))?;
    let size = number(bytes)?;
    Ok((id, (size.value != (1 << size.bits) - 1).then_some(size.value)))
}

/// The id and the body of each element, up to the first error. Segments and clusters may have no size, so they have an
/// empty body, and their children come after them.
pub fn elements(mut bytes: &[u8]) -> impl Iterator<Item = Result<(u32, &[u8])>> {
    std::iter::from_fn(move || {
        let mut rest = std::mem::take(&mut bytes);
        let element = (!rest.is_empty()).then(|| header(&mut rest))?.and_then(|(id, size)| {
            let size = if matches!(id, SEGMENT | CLUSTER) { Some(0) } else { size };
            let body = take(&mut rest, size.and_then(|size| size.try_into().ok()).ok_or(TRUNCATED)?)?;
            bytes = rest;
            Ok((id, body))
        });
        Some(element)
    })
}

/// The bodies of the elements with that id.
pub fn all(parent: &[u8], id: u32) -> impl Iterator<Item = Result<&[u8]>> {
    elements(parent).filter_map(move |element| element.map(|(its, body)| (its == id).then_some(body)).transpose())
}

pub fn find(parent: &[u8], id: u32) -> Result<Option<&[u8]>> {
    all(parent, id).next().transpose()
}

pub fn unsigned(body: &[u8]) -> u64 {
    body.iter().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

pub fn find_unsigned(parent: &[u8], id: u32) -> Result<Option<u64>> {
    Ok(find(parent, id)?.map(unsigned))
}

pub fn find_float(parent: &[u8], id: u32) -> Result<Option<f64>> {
    let float = |mut body: &[u8]| if body.len() == 4 { body.try_get_f32().map(f64::from) } else { body.try_get_f64() };
    Ok(find(parent, id)?.map(float).transpose()?)
}
