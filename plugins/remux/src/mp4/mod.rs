//! MP4, as ISO/IEC 14496-12 defines it.

pub mod boxes;
pub mod entry;
pub mod file;
pub mod init;
pub mod moof;
mod moov;
pub mod segment;
pub mod sidx;
pub mod table;
