//! AAC is described once by an AudioSpecificConfig in MP4 and WebM, and by an ADTS header before each frame in MPEG-TS.

const RATES: [u32; 13] = [96000, 88200, 64000, 48000, 44100, 32000, 24000, 22050, 16000, 12000, 11025, 8000, 7350];
const SBR: u32 = 5;
const PARAMETRIC_STEREO: u32 = 29;
const HEADER_SIZE: usize = 7;

/// The length of a frame, in ticks of [`Config::rate`].
pub const FRAME_TICKS: u32 = 1024;

/// A configuration that an ADTS header can state. For HE-AAC it is that of the core, and a decoder finds the rest in
/// the frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Config {
    object_type: u8,
    rate_index: u8,
    pub channels: u8,
}

impl Config {
    /// Reads an AudioSpecificConfig.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let bits = u32::from_be_bytes([*bytes.first()?, *bytes.get(1)?, byte(bytes, 2), byte(bytes, 3)]);
        let field = |start: u32, width: u32| bits << start >> (32 - width);
        let is_extended = matches!(field(0, 5), SBR | PARAMETRIC_STEREO);
        let object_type = field(if is_extended { 17 } else { 0 }, 5) as u8;
        let has_short_frames = field(if is_extended { 22 } else { 13 }, 1) == 1;
        let spells_out_rate = is_extended && field(13, 4) == 15;
        let config = Self { object_type, rate_index: field(5, 4) as u8, channels: field(9, 4) as u8 };
        let fits = (1..=4).contains(&object_type) && (1..=7).contains(&config.channels) && config.has_rate();
        (fits && !has_short_frames && !spells_out_rate).then_some(config)
    }

    /// Writes an AudioSpecificConfig.
    pub fn bytes(self) -> [u8; 2] {
        [self.object_type << 3 | self.rate_index >> 1, self.rate_index << 7 | self.channels << 3]
    }

    fn has_rate(self) -> bool {
        usize::from(self.rate_index) < RATES.len()
    }

    pub fn rate(self) -> u32 {
        RATES[usize::from(self.rate_index)]
    }

    /// The ADTS header for a frame of that size, if it can state the size.
    pub fn header(self, size: usize) -> Option<[u8; HEADER_SIZE]> {
        let size = size + HEADER_SIZE;
        (size < 1 << 13).then_some([
            0xff,
            0xf1,
            (self.object_type - 1) << 6 | self.rate_index << 2 | self.channels >> 2,
            self.channels << 6 | (size >> 11) as u8,
            (size >> 3) as u8,
            (size << 5) as u8 | 0x1f,
            0xfc,
        ])
    }
}

fn byte(bytes: &[u8], place: usize) -> u8 {
    bytes.get(place).copied().unwrap_or(0)
}

/// An ADTS header.
pub struct Header {
    pub config: Config,
    pub header_size: usize,
    /// With the header.
    pub size: usize,
    /// The frames of AAC that follow it, which is nearly always one.
    pub frames: u32,
}

impl Header {
    /// Reads the header at the start of `bytes`, if all that it covers is there.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let &[0xff, flags, a, b, c, d, e] = bytes.first_chunk()? else { return None };
        let config = Config { object_type: (a >> 6) + 1, rate_index: a >> 2 & 15, channels: (a & 1) << 2 | b >> 6 };
        let has_checksum = flags & 1 == 0;
        let header_size = HEADER_SIZE + if has_checksum { 2 } else { 0 };
        let size = usize::from(b & 3) << 11 | usize::from(c) << 3 | usize::from(d >> 5);
        let is_valid = flags & 0xf6 == 0xf0 && config.has_rate() && header_size < size && size <= bytes.len();
        is_valid.then_some(Self { config, header_size, size, frames: u32::from(e & 3) + 1 })
    }
}
