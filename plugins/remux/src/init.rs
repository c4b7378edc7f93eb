//! Telling the containers apart.

use crate::error::{Error, Result, ensure};
use crate::limits::{MAX_FRAGMENT_BYTES, MAX_HEAD_BYTES};
use crate::samples::Samples;
use crate::track::{Kind, Track};
use crate::{fragment, mp4, ts, webm};
use bytes::Bytes;

/// What the start of a file says of one track, and of how to read its fragments.
#[derive(Clone, Debug)]
pub(crate) enum Init {
    Mp4(mp4::init::Init),
    Webm(webm::init::Init),
}

impl Init {
    fn read(kind: Kind, bytes: &[u8]) -> Result<Self> {
        if webm::ebml::is_webm(bytes) {
            webm::init::Init::read(kind, bytes).map(Self::Webm)
        } else {
            mp4::init::Init::read(kind, mp4::boxes::require(bytes, b"moov")?).map(Self::Mp4)
        }
    }

    pub fn track(&self) -> &Track {
        match self {
            Self::Mp4(init) => &init.track,
            Self::Webm(init) => &init.track,
        }
    }

    /// `position` is the fragment's in its file, where that is known.
    pub fn samples(&self, fragment: Bytes, position: Option<u64>) -> Result<Samples> {
        let list = match self {
            Self::Mp4(init) => mp4::moof::samples(init, &fragment, position)?,
            Self::Webm(init) => webm::cluster::samples(init, &fragment)?,
        };
        Ok(Samples::new(self.track().clone(), list, fragment))
    }
}

const INIT_TOO_LARGE: Error = Error::TooLarge("the size of an init segment");

impl Track {
    /// Reads the first track of that kind from an init segment of MP4 or WebM.
    pub fn read(kind: Kind, init: &[u8]) -> Result<Self> {
        ensure(init.len() <= MAX_HEAD_BYTES, INIT_TOO_LARGE)?;
        Ok(Init::read(kind, init)?.track().clone())
    }
}

impl Samples {
    /// Reads the first track of that kind from a fragment of HLS or DASH: fragmented MP4, WebM, MPEG-TS or packed AAC.
    /// `init` is empty where the fragment stands alone.
    pub fn read(kind: Kind, init: &[u8], fragment: Bytes) -> Result<Self> {
        ensure(init.len() <= MAX_HEAD_BYTES, INIT_TOO_LARGE)?;
        ensure(fragment.len() <= MAX_FRAGMENT_BYTES, fragment::TOO_LARGE)?;
        let start = if init.is_empty() { &fragment[..] } else { init };
        if ts::read::is_ts(start) {
            ts::read::samples(kind, start, &fragment)
        } else if ts::adts::is_packed(start) {
            ensure(kind == Kind::Sound, kind.missing())?;
            ts::adts::packed_samples(fragment)
        } else {
            Init::read(kind, start)?.samples(fragment, None)
        }
    }
}
