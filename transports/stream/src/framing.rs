//! A frame is one byte of flags, the payload's length in four bytes (big-endian), and the payload.

use anyhow::{Error, Result, ensure};
use bytes::{Buf, BufMut, BytesMut};
use meshdog_core::{Frame, FrameKind};
use tokio_util::codec::Encoder;

pub const HEADER_BYTES: usize = 5;
const BINARY: u8 = 1;
const COMPRESSED: u8 = 2;
/// A buffer that has held more than this is given back.
const IDLE_BYTES: usize = 16 << 10;

pub struct Framing {
    /// The longest payload.
    pub limit: usize,
    output_grown: bool,
}

impl Framing {
    pub fn new(limit: usize) -> Self {
        Self { limit, output_grown: false }
    }

    /// The length of the payload that `input` starts with, once its header is there.
    pub fn announced_length(&self, input: &[u8]) -> Result<Option<usize>> {
        let Some(&[flags, ref length @ ..]) = input.first_chunk::<HEADER_BYTES>() else {
            return Ok(None);
        };
        ensure!(
            flags & !(BINARY | COMPRESSED) == 0,
            "the peer does not speak meshdog's framing; check the URL's scheme"
        );
        let length = u32::from_be_bytes(*length) as usize;
        self.check_length(length).map(|()| Some(length))
    }

    fn check_length(&self, length: usize) -> Result<()> {
        ensure!(length <= self.limit, "a frame is over the limit of {} bytes", self.limit);
        Ok(())
    }
}

/// Takes the whole frame that `input` starts with.
pub fn take_frame(input: &mut BytesMut) -> Frame {
    let flags = input.get_u8();
    let length = input.get_u32() as usize;
    let payload = input.split_to(length).freeze();
    if length > IDLE_BYTES {
        *input = BytesMut::from(&input[..]);
    }
    let kind = if flags & BINARY == 0 { FrameKind::Text } else { FrameKind::Binary };
    Frame { kind, compressed: flags & COMPRESSED != 0, payload }
}

impl Encoder<Frame> for Framing {
    type Error = Error;

    fn encode(&mut self, frame: Frame, output: &mut BytesMut) -> Result<()> {
        self.check_length(frame.payload.len())?;
        if output.is_empty() && std::mem::take(&mut self.output_grown) {
            *output = BytesMut::new();
        }
        self.output_grown |= frame.payload.len() > IDLE_BYTES;
        let kind = if frame.kind == FrameKind::Binary { BINARY } else { 0 };
        output.reserve(HEADER_BYTES + frame.payload.len());
        output.put_u8(kind | if frame.compressed { COMPRESSED } else { 0 });
        output.put_u32(frame.payload.len() as u32);
        output.put(frame.payload);
        Ok(())
    }
}
