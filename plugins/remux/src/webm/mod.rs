//! WebM and the rest of Matroska, as RFC 9559 defines it.

pub mod cluster;
pub mod cues;
pub mod ebml;
pub mod init;
