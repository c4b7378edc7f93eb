//! Reading clusters. A cluster has a timestamp and blocks, and a block holds one frame, or several by *lacing*.

use crate::codecs::{aac, opus};
use crate::error::{Error, Result, TRUNCATED, take};
use crate::samples::{self, Sample, infer_durations};
use crate::time::{bounded, unrounded};
use crate::track::{Codec, Kind};
use crate::webm::ebml;
use crate::webm::init::Init;
use bytes::Buf;

const TIMESTAMP: u32 = 0xe7;
const SIMPLE_BLOCK: u32 = 0xa3;
const BLOCK_GROUP: u32 = 0xa0;
const BLOCK: u32 = 0xa1;
const REFERENCE_BLOCK: u32 = 0xfb;

const KEY_FLAG: u8 = 0x80;
const BAD_LACING: Error = Error::Malformed("the frames of a block do not fit it");

pub fn samples(init: &Init, fragment: &[u8]) -> Result<Vec<Sample>> {
    let mut reader = Reader { init, fragment, cluster_time: None, list: Vec::new(), sizes: Vec::new() };
    for element in ebml::elements(fragment) {
        match element? {
            (TIMESTAMP, body) => reader.cluster_time = Some(bounded(ebml::unsigned(body))),
            (SIMPLE_BLOCK, block) => reader.block(block, None)?,
            (BLOCK_GROUP, group) => {
                let is_key = ebml::find(group, REFERENCE_BLOCK)?.is_none();
                reader.block(ebml::find(group, BLOCK)?.ok_or(TRUNCATED)?, Some(is_key))?;
            }
            _ => {}
        }
    }
    let mut list = reader.list;
    // Every timestamp is late by the codec's delay.
    let delay = init.track.lead_in.ticks(init.track.timescale);
    list.iter_mut().for_each(|sample| sample.decode = bounded(sample.decode - delay));
    if init.track.kind == Kind::Picture {
        order_decoding(&mut list)?;
    }
    Ok(list)
}

/// WebM states only when frames are presented. They are decoded at the same times, in the order in which they come.
fn order_decoding(list: &mut [Sample]) -> Result<()> {
    let mut times: Vec<_> = list.iter().map(|sample| sample.decode).collect();
    times.sort_unstable();
    for (sample, decode) in list.iter_mut().zip(times) {
        sample.offset = (sample.decode - decode).try_into().map_err(|_| Error::Malformed("frames are out of order"))?;
        sample.decode = decode;
    }
    let stated = list.last().map_or(0, |last| last.duration);
    infer_durations(list);
    if let Some(last) = list.last_mut().filter(|_| stated > 0) {
        last.duration = stated;
    }
    Ok(())
}

struct Reader<'a> {
    init: &'a Init,
    fragment: &'a [u8],
    cluster_time: Option<i64>,
    list: Vec<Sample>,
    /// Those of the frames of the block in hand, but for its last.
    sizes: Vec<usize>,
}

impl Reader<'_> {
    fn block(&mut self, mut block: &[u8], is_key: Option<bool>) -> Result<()> {
        if ebml::number(&mut block)?.value != self.init.number {
            return Ok(());
        }
        let cluster_time = self.cluster_time.ok_or(Error::Malformed("a cluster has no timestamp"))?;
        let mut decode = self.start(cluster_time + i64::from(block.try_get_i16()?));
        let flags = block.try_get_u8()?;
        let is_key = self.init.track.kind == Kind::Sound || is_key.unwrap_or(flags & KEY_FLAG != 0);
        read_lacing(&mut block, flags, &mut self.sizes)?;
        for place in 0..=self.sizes.len() {
            let size = self.sizes.get(place).copied().unwrap_or(block.len());
            let frame = take(&mut block, size).map_err(|_| BAD_LACING)?;
            let Some(start) = frame.first().and_then(|first| self.fragment.element_offset(first)) else { continue };
            let duration = self.duration(frame);
            samples::push(&mut self.list, Sample { decode, offset: 0, duration, is_key, bytes: start..start + size })?;
            decode = bounded(decode + i64::from(duration));
        }
        Ok(())
    }

    /// The time of a block in the track's ticks. Timestamps are mostly whole milliseconds, too coarse for sound.
    fn start(&self, timestamp: i64) -> i64 {
        let track = &self.init.track;
        let stated = self.init.time(timestamp).ticks(track.timescale);
        let expected = self.list.last().map(Sample::end);
        match track.codec {
            Codec::Opus => {
                let nearest =
                    (stated + opus::SHORTEST_TICKS / 2).div_euclid(opus::SHORTEST_TICKS) * opus::SHORTEST_TICKS;
                bounded(unrounded(nearest, expected, track.timescale))
            }
            Codec::Aac => bounded(unrounded(stated, expected, track.timescale)),
            _ => stated,
        }
    }

    fn duration(&self, frame: &[u8]) -> u32 {
        let track = &self.init.track;
        match track.codec {
            Codec::Opus => opus::packet_ticks(frame),
            Codec::Aac => aac::FRAME_TICKS,
            _ => self.init.frame_duration.and_then(|time| time.ticks(track.timescale).try_into().ok()).unwrap_or(0),
        }
    }
}

/// Reads the sizes of all of a block's frames but the last, which takes what is left.
fn read_lacing(block: &mut &[u8], flags: u8, sizes: &mut Vec<usize>) -> Result<()> {
    const NONE: u8 = 0;
    const XIPH: u8 = 1;
    const FIXED: u8 = 2;
    sizes.clear();
    let lacing = flags >> 1 & 3;
    let count = if lacing == NONE { 0 } else { usize::from(block.try_get_u8()?) };
    for _ in 0..count {
        let size = match (lacing, sizes.last()) {
            (XIPH, _) => {
                let full = block.iter().take_while(|&&byte| byte == 0xff).count();
                take(block, full + 1)?.iter().map(|&byte| i64::from(byte)).sum()
            }
            (FIXED, _) => (block.len() / (count + 1)) as i64,
            (_, None) => ebml::number(block)?.value as i64,
            (_, Some(&before)) => {
                let difference = ebml::number(block)?;
                before as i64 + difference.value as i64 - ((1 << (difference.bits - 1)) - 1)
            }
        };
        sizes.push(usize::try_from(size).ok().filter(|size| (1..=block.len()).contains(size)).ok_or(BAD_LACING)?);
    }
    Ok(())
}
