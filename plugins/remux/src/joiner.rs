use crate::error::{Error, Result, ensure, unsupported};
use crate::limits::MAX_SAMPLES;
use crate::samples::{self, Frame, Samples};
use crate::time::Time;
use crate::track::{Kind, Track};
use crate::{mp4, ts};

/// Leaves room before the first frame for the PCR and for any lead-in. Players count from the first time that they see.
const MPEG_TS_DELAY: Time = Time(10_000_000_000);

/// The format of joined segments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Container {
    /// MPEG-TS, which more players read.
    MpegTs,
    /// Fragmented MP4, which holds more codecs and needs an init segment.
    FragmentedMp4,
}

impl Container {
    /// The media type of a segment.
    pub fn content_type(self) -> &'static str {
        match self {
            Self::MpegTs => "video/mp2t",
            Self::FragmentedMp4 => "video/mp4",
        }
    }

    /// The extension of a segment's name, without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::MpegTs => "ts",
            Self::FragmentedMp4 => "m4s",
        }
    }
}

/// Writes segments that each stand alone, in any order. The same samples always give the same bytes.
#[derive(Clone, Debug)]
pub struct Joiner {
    /// The picture, and then the sound if there is any.
    tracks: Vec<Track>,
    container: Container,
}

impl Joiner {
    /// Chooses MPEG-TS where that holds both tracks, and else fragmented MP4.
    pub fn new(picture: &Track, sound: Option<&Track>) -> Result<Self> {
        ensure(picture.kind == Kind::Picture, Kind::Picture.missing())?;
        ensure(sound.is_none_or(|sound| sound.kind == Kind::Sound), Kind::Sound.missing())?;
        let tracks: Vec<_> = [picture].into_iter().chain(sound).cloned().collect();
        let container = if tracks.iter().all(|track| track.framing.is_some()) {
            Container::MpegTs
        } else if tracks.iter().all(|track| track.entry.is_some()) {
            Container::FragmentedMp4
        } else {
            return Err(unsupported("a track that only MPEG-TS holds to one that only MP4 holds"));
        };
        Ok(Self { tracks, container })
    }

    /// The format of the segments.
    pub fn container(&self) -> Container {
        self.container
    }

    /// The init segment, where the container needs one.
    pub fn init(&self) -> Option<Vec<u8>> {
        (self.container == Container::FragmentedMp4).then(|| mp4::segment::init(&self.tracks))
    }

    /// Joins a fragment of the picture to the sound that was [cut](Samples::cut) for it. Segments that follow one
    /// another must have consecutive numbers.
    ///
    /// Neither container holds the negative times of an encoder's lead-in, so all samples are later than their own
    /// times by one amount: ten seconds in MPEG-TS, and the longer of the tracks' lead-ins in MP4.
    pub fn segment(&self, number: u64, picture: &Samples, sound: &[Samples]) -> Result<Vec<u8>> {
        let start = picture.span().ok_or(Error::Malformed("a fragment of the picture has no frames"))?.start;
        ensure(sound.iter().map(Samples::len).sum::<usize>() <= MAX_SAMPLES, samples::TOO_MANY)?;
        let mut streams = vec![picture.frames(self.timescale(&self.tracks[0]), self.delay()).collect::<Vec<Frame>>()];
        if let Some(track) = self.tracks.get(1) {
            let frames = sound.iter().flat_map(|samples| {
                let wraps = picture.track().is_verbatim() || samples.track().is_verbatim();
                let apart = samples.span().filter(|_| wraps).map_or(Time::ZERO, |span| start - span.start);
                samples.frames(self.timescale(track), self.delay() + ts::clock::whole_wraps(apart))
            });
            streams.push(frames.collect());
        }
        match self.container {
            Container::MpegTs => ts::write::segment(number, &self.tracks, streams),
            Container::FragmentedMp4 => mp4::segment::write(number, &self.tracks, streams),
        }
    }

    fn delay(&self) -> Time {
        match self.container {
            Container::MpegTs => MPEG_TS_DELAY,
            // Some players take MP4's times for those of the playlist, and would wait out any longer delay.
            Container::FragmentedMp4 => self.tracks.iter().map(|track| track.lead_in).fold(Time::ZERO, Time::max),
        }
    }

    fn timescale(&self, track: &Track) -> u32 {
        match self.container {
            Container::MpegTs => ts::clock::TIMESCALE,
            Container::FragmentedMp4 => track.timescale,
        }
    }
}
