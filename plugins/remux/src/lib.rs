//! Joins a separate picture and sound into what a simple player reads, by copying their samples. Nothing is decoded,
//! and the caller does all the fetching.
//!
//! A *sample* is one coded frame of picture or sound. A *fragment* is a run of one track's samples, as a site serves
//! it. A *segment* is what this crate writes: one fragment of the picture with the sound of the same span.
//!
//! | To | Use |
//! | --- | --- |
//! | find the fragments of an indexed MP4 or WebM file | [`IndexReader`] |
//! | read a fragment of HLS or DASH | [`decrypt`] and [`Samples::read`] |
//! | write segments for HLS | [`Samples::cut`] and [`Joiner`] |
//! | lay out an ordinary MP4 file | [`TableReader`] and [`Mp4File`] |
//!
//! All input is taken to be hostile. Time and memory grow in step with its size, up to the [`limits`].
//!
//! AES, its CBC mode and the CRC come from libraries. The containers are read and written here, because the libraries
//! for them do another job. `mp4-atom` decodes whole trees of boxes and cannot write back a sample entry that it does
//! not know, whereas entries must be copied as they are. `matroska-demuxer` needs the whole file behind `Read + Seek`.
//! `mpeg2ts` copies each payload into a packet value of its own, and leaves the cutting into packets, which is most of
//! the work, to its caller.

mod codecs;
mod decrypt;
mod error;
mod fragment;
mod index;
mod init;
mod joiner;
pub mod limits;
mod mp4;
mod partial;
mod samples;
mod table_reader;
mod time;
mod track;
mod ts;
mod webm;

pub use decrypt::decrypt;
pub use error::{Error, Result};
pub use fragment::Fragment;
pub use index::{Index, IndexReader};
pub use joiner::{Container, Joiner};
pub use mp4::file::{Mp4File, Piece};
pub use mp4::table::Table;
pub use samples::Samples;
pub use table_reader::TableReader;
pub use time::{Span, Time};
pub use track::{Codec, Kind, Track};
