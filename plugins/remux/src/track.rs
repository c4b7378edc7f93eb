use crate::codecs::{aac, h264};
use crate::error::{Error, unsupported};
use crate::time::Time;
use bytes::Bytes;
use std::fmt;

/// What a track holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Video.
    Picture,
    /// Audio.
    Sound,
}

impl Kind {
    pub(crate) fn missing(self) -> Error {
        unsupported(format!("media that has no {self}"))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Picture => "picture",
            Self::Sound => "sound",
        })
    }
}

/// How a track's samples are coded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Codec {
    /// H.264, or AVC.
    H264,
    /// H.265.
    Hevc,
    /// VP9.
    Vp9,
    /// AV1.
    Av1,
    /// AAC, with any profile.
    Aac,
    /// Opus.
    Opus,
    /// Any other. It is written only in the kind of container that it came in.
    Other,
}

/// What a player must know of a track before it can decode the samples.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Track {
    pub(crate) kind: Kind,
    pub(crate) codec: Codec,
    /// Ticks a second. It is never zero.
    pub(crate) timescale: u32,
    pub(crate) size: Option<(u16, u16)>,
    /// How long before zero its first sample may be decoded, by its edit list or its codec's delay.
    pub(crate) lead_in: Time,
    /// The whole box that describes the samples in MP4, if MP4 can hold them.
    pub(crate) entry: Option<Bytes>,
    /// The matrix, width and height that ended the `tkhd` box, if it came in MP4.
    pub(crate) display: Option<Bytes>,
    /// How the samples go into MPEG-TS, if they can.
    pub(crate) framing: Option<Framing>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Framing {
    /// They came framed for MPEG-TS, as a stream of this type. Their times wrap at 33 bits.
    Verbatim(u8),
    H264(h264::Config),
    Aac(aac::Config),
}

impl Track {
    pub(crate) fn new(kind: Kind, codec: Codec, timescale: u32) -> Self {
        Self { kind, codec, timescale, size: None, lead_in: Time::ZERO, entry: None, display: None, framing: None }
    }

    /// How the samples are coded.
    pub fn codec(&self) -> Codec {
        self.codec
    }

    /// The width and height of a picture. MPEG-TS does not state them.
    pub fn size(&self) -> Option<(u16, u16)> {
        self.size
    }

    pub(crate) fn is_verbatim(&self) -> bool {
        matches!(self.framing, Some(Framing::Verbatim(_)))
    }
}
