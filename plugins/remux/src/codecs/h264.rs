//! A frame of H.264 is a run of NAL units. Each follows its length in MP4 and WebM, and a start code in MPEG-TS.

use crate::error::{Error, Result, take};
use bytes::{Buf, Bytes};

const START_CODE: &[u8] = &[0, 0, 0, 1];
const DELIMITER_TYPE: u8 = 9;
/// MPEG-TS wants one before each frame.
const DELIMITER: &[u8] = &[0, 0, 0, 1, DELIMITER_TYPE, 0xf0];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    length_size: usize,
    /// Each behind a start code.
    parameter_sets: Bytes,
}

impl Config {
    /// Reads the body of an `avcC` box.
    pub fn read(mut body: &[u8]) -> Result<Self> {
        take(&mut body, 4)?;
        let length_size = usize::from(body.try_get_u8()? & 3) + 1;
        let mut parameter_sets = Vec::new();
        for count_mask in [0x1f, 0xff] {
            for _ in 0..body.try_get_u8()? & count_mask {
                let size = body.try_get_u16()?;
                parameter_sets.extend_from_slice(START_CODE);
                parameter_sets.extend_from_slice(take(&mut body, size.into())?);
            }
        }
        Ok(Self { length_size, parameter_sets: parameter_sets.into() })
    }

    /// Gives a frame to `put` piece by piece, with start codes. A key frame gets the parameter sets, so that decoding
    /// can begin there.
    pub fn convert(&self, mut frame: &[u8], is_key: bool, put: &mut impl FnMut(&[u8])) -> Result<()> {
        put(DELIMITER);
        if is_key {
            put(&self.parameter_sets);
        }
        while let Ok(size) = frame.try_get_uint(self.length_size) {
            let unit = frame.split_off(..size as usize).ok_or(Error::Malformed("a NAL unit passes its frame's end"))?;
            if unit.first().is_some_and(|header| header & 0x1f != DELIMITER_TYPE) {
                put(START_CODE);
                put(unit);
            }
        }
        Ok(())
    }
}
