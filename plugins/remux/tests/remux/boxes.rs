//! Makes fragmented MP4 files in all the layouts that the standard allows.

use fastrand::Rng;

pub const PICTURE_TIMESCALE: u32 = 30_000;
pub const SOUND_TIMESCALE: u32 = 44_100;
pub const PARAMETER_SETS: &[u8] = b"\0\0\0\x01\x67sps\0\0\0\x01\x68pps";

#[derive(Clone, Debug)]
pub struct Sample {
    pub decode: u64,
    pub duration: u32,
    pub offset: i32,
    pub is_key: bool,
    pub data: Vec<u8>,
}

pub fn boxed(name: &str, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&fields(&[body.len() as u32 + 8]), name.as_bytes(), &body].concat()
}

pub fn fields(fields: &[u32]) -> Vec<u8> {
    fields.iter().flat_map(|field| field.to_be_bytes()).collect()
}

/// The body of the first box at the end of that path.
pub fn find<'a>(mut parent: &'a [u8], path: &[&str]) -> &'a [u8] {
    let Some((name, rest)) = path.split_first() else { return parent };
    loop {
        let (whole, later) = parent.split_at(u32::from_be_bytes(*parent.first_chunk().unwrap()) as usize);
        if &whole[4..8] == name.as_bytes() {
            return find(&whole[8..], rest);
        }
        parent = later;
    }
}

pub fn picture_entry(name: &str) -> Vec<u8> {
    let config = boxed("avcC", &[b"\x01\x64\0\x28\xff\xe1\0\x04\x67sps\x01\0\x04\x68pps"]);
    boxed(name, &[&[0; 24], &[0, 128, 0, 72], &[0; 50], &config])
}

/// `config` is an AudioSpecificConfig.
pub fn sound_entry(config: &[u8]) -> Vec<u8> {
    let size = config.len() as u8;
    let esds = boxed("esds", &[&[0; 4], &[3, 20 + size, 0, 0, 0, 4, 15 + size, 0x40], &[0; 12], &[5, size], config]);
    boxed("mp4a", &[&[0; 28], &esds])
}

/// An init segment whose edit list starts the track at `start`.
pub fn init(entry: &[u8], start: u32) -> Vec<u8> {
    let (handler, timescale) =
        if &entry[4..8] == b"mp4a" { (b"soun", SOUND_TIMESCALE) } else { (b"vide", PICTURE_TIMESCALE) };
    let minf = boxed("minf", &[&boxed("stbl", &[&boxed("stsd", &[&fields(&[0, 1]), entry])])]);
    let mdhd = boxed("mdhd", &[&fields(&[0, 0, 0, timescale, 0, 0])]);
    let mdia = boxed("mdia", &[&mdhd, &boxed("hdlr", &[&[0; 8], handler]), &minf]);
    let edts = boxed("edts", &[&boxed("elst", &[&fields(&[0, 1, 0, start, 1 << 16])])]);
    let trak = boxed("trak", &[&boxed("tkhd", &[&fields(&[0, 0, 0, 1]), &[0; 68]]), &edts, &mdia]);
    let mvex = boxed("mvex", &[&boxed("trex", &[&fields(&[0, 1, 1, 1024, 0, 0x1_0000])])]);
    let mvhd = boxed("mvhd", &[&fields(&[0, 0, 0, 1000])]);
    [boxed("ftyp", &[b"dash"]), boxed("moov", &[&mvhd, &trak, &mvex])].concat()
}

/// A `moof` and its `mdat`, with a random choice of which fields are left to their defaults.
pub fn moof(samples: &[Sample], random: &mut Rng) -> Vec<u8> {
    let first = &samples[0];
    let flags_of = |sample: &Sample| if sample.is_key { 0x200_0000 } else { 0x1_0000 };
    let states_durations = random.bool() || samples.iter().any(|sample| sample.duration != first.duration);
    let states_sizes = random.bool() || samples.iter().any(|sample| sample.data.len() != first.data.len());
    let states_flags = random.bool() || samples[1..].iter().any(|sample| sample.is_key);
    let states_offsets = samples.iter().any(|sample| sample.offset != 0);
    let stated = [states_durations, states_sizes, states_flags, states_offsets];

    let base_is_moof = u32::from(random.bool()) << 17;
    let tfhd = match first.duration {
        1024 => fields(&[base_is_moof | 0x12, 1, 1, first.data.len() as u32]),
        _ => fields(&[base_is_moof | 0x18, 1, first.duration, first.data.len() as u32]),
    };
    let tfdt = match u32::try_from(first.decode) {
        Ok(decode) if random.bool() => fields(&[0, decode]),
        _ => fields(&[1 << 24, (first.decode >> 32) as u32, first.decode as u32]),
    };
    let trun = |samples: &[Sample], position: Option<u32>| {
        let first_flags = (!states_flags).then(|| flags_of(&samples[0]));
        let flags: u32 = stated.iter().zip(8..).map(|(&is_stated, bit)| u32::from(is_stated) << bit).sum();
        let flags = 1 << 24 | flags | u32::from(position.is_some()) | u32::from(first_flags.is_some()) << 2;
        let rows = samples.iter().flat_map(|it| {
            let row = [it.duration, it.data.len() as u32, flags_of(it), it.offset as u32];
            row.into_iter().zip(stated).filter_map(|(field, is_stated)| is_stated.then_some(field))
        });
        let all = [flags, samples.len() as u32].into_iter().chain(position).chain(first_flags).chain(rows);
        boxed("trun", &[&fields(&all.collect::<Vec<_>>())])
    };
    let (head, tail) = samples.split_at(random.usize(1..=samples.len()));
    let moof = |position| {
        let second = if tail.is_empty() { Vec::new() } else { trun(tail, None) };
        let runs = [trun(head, Some(position)), second].concat();
        boxed("moof", &[&boxed("traf", &[&boxed("tfhd", &[&tfhd]), &boxed("tfdt", &[&tfdt]), &runs])])
    };
    let data: Vec<_> = samples.iter().map(|sample| &sample.data[..]).collect();
    [moof(moof(0).len() as u32 + 8), boxed("mdat", &data)].concat()
}

/// What a `sidx` box refers to: a fragment, or another `sidx` box with all that it refers to.
#[derive(Clone)]
pub struct Part {
    pub bytes: Vec<u8>,
    pub start: u64,
    pub duration: u32,
    pub is_index: bool,
    pub is_key: bool,
}

impl Part {
    /// A fragment of up to three `moof` boxes.
    pub fn fragment(samples: &[Sample], random: &mut Rng) -> Self {
        let moofs = samples.chunks(samples.len().div_ceil(random.usize(1..=3)));
        let bytes = moofs.flat_map(|samples| moof(samples, random)).collect();
        let duration = samples.iter().map(|sample| sample.duration).sum();
        Self { bytes, start: samples[0].decode, duration, is_index: false, is_key: samples[0].is_key }
    }

    pub fn index(parts: &[Self], timescale: u32) -> Self {
        let start = parts[0].start;
        let mut sidx = vec![1 << 24, 1, timescale, (start >> 32) as u32, start as u32, 0, 0, parts.len() as u32];
        for part in parts {
            sidx.extend([
                u32::from(part.is_index) << 31 | part.bytes.len() as u32,
                part.duration,
                u32::from(part.is_key) << 31,
            ]);
        }
        let mut bytes = boxed("sidx", &[&fields(&sidx)]);
        parts.iter().for_each(|part| bytes.extend_from_slice(&part.bytes));
        Self { bytes, start, duration: parts.iter().map(|part| part.duration).sum(), is_index: true, is_key: true }
    }
}

/// The fragments behind one index, behind an index of indexes, behind a chain of them, or each pair behind its own.
pub fn indexed(parts: &[Part], timescale: u32, random: &mut Rng) -> Vec<u8> {
    let index = |parts: &[Part]| Part::index(parts, timescale);
    let pairs = || parts.chunks(2).map(index);
    match random.u8(..4) {
        0 => index(parts).bytes,
        1 => index(&pairs().collect::<Vec<_>>()).bytes,
        2 => parts.chunks(2).rfold(Vec::new(), |later, pair| vec![index(&[pair, &later].concat())]).remove(0).bytes,
        _ => pairs().flat_map(|pair| pair.bytes).collect(),
    }
}

/// A frame of H.264 with one NAL unit.
pub fn frame(unit: &[u8]) -> Vec<u8> {
    [&fields(&[unit.len() as u32 + 1])[..], &[0x41], unit].concat()
}

/// A picture and a sound of random lengths, with their samples.
pub struct Video {
    pub picture: Vec<u8>,
    pub sound: Vec<u8>,
    pub frames: Vec<Sample>,
    pub sounds: Vec<Sample>,
}

impl Video {
    /// It begins at that second, and no sample is larger than `largest`.
    pub fn random(second: u64, largest: usize, random: &mut Rng) -> Self {
        let noise = |random: &mut Rng| {
            let most = random.usize(4..=largest);
            (0..random.usize(4..=most)).map(|_| random.u8(2..)).collect::<Vec<_>>()
        };
        let duration = random.choice([500, 1001, 1200, 9000]).unwrap();
        let mut frames = Vec::new();
        let mut parts = Vec::new();
        for _ in 0..random.usize(1..6) {
            let start = frames.len();
            let is_reordered = random.bool();
            for place in 0..1 + 2 * random.usize(..8) {
                // After the key frame, each pair of frames is presented the other way round.
                let offset = if is_reordered && place > 0 { [-1, 1][place % 2] * duration as i32 } else { 0 };
                let decode = second * u64::from(PICTURE_TIMESCALE) + frames.len() as u64 * u64::from(duration);
                frames.push(Sample { decode, duration, offset, is_key: place == 0, data: frame(&noise(random)) });
            }
            parts.push(Part::fragment(&frames[start..], random));
        }
        let picture = [init(&picture_entry("avc1"), 0), indexed(&parts, PICTURE_TIMESCALE, random)].concat();

        let sounds = (0..random.u64(1..100)).map(|place| {
            let decode = second * u64::from(SOUND_TIMESCALE) + place * 1024;
            Sample { decode, duration: 1024, offset: 0, is_key: true, data: noise(random) }
        });
        let sounds: Vec<_> = sounds.collect();
        let parts: Vec<_> =
            sounds.chunks(random.usize(10..50)).map(|samples| Part::fragment(samples, random)).collect();
        let sound = [init(&sound_entry(&[0x12, 0x10]), 0), indexed(&parts, SOUND_TIMESCALE, random)].concat();
        Self { picture, sound, frames, sounds }
    }
}
