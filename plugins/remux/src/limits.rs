//! Input past any of these is refused with [`Error::TooLarge`](crate::Error::TooLarge).
//!
//! Nesting needs no limit: no reader calls itself, and each looks only as deep as the few boxes that it wants.

/// The bytes of one fragment.
pub const MAX_FRAGMENT_BYTES: usize = 64 << 20;
/// The bytes of one joined segment.
pub const MAX_SEGMENT_BYTES: usize = 80 << 20;
/// The bytes of an init segment, and all the bytes that are read for one index or one table.
pub const MAX_HEAD_BYTES: usize = 4 << 20;
/// The reads for one index or one table.
pub const MAX_INDEX_READS: usize = 64;
/// The boxes or elements that may come before a file's index.
pub const MAX_HEAD_BOXES: usize = 256;
/// The fragments of one file.
pub const MAX_FRAGMENTS: usize = 1 << 16;
/// The tracks of one MP4 file.
pub const MAX_TRACKS: usize = 64;
/// The samples of one fragment, and those of the sound of one segment.
pub const MAX_SAMPLES: usize = 1 << 16;
/// The samples of one track of an ordinary MP4 file: nearly five hours at 60 frames a second.
pub const MAX_FILE_SAMPLES: usize = 1 << 20;
