//! MPEG-TS, as ISO/IEC 13818-1 defines it. Each stream is a run of PES packets, which carry the times, and these are
//! cut into transport packets of 188 bytes, which carry the stream's id (its PID).

pub mod adts;
pub mod clock;
mod packets;
pub mod read;
mod tables;
pub mod write;
