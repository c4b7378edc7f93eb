//! The crate through its public API.

mod boxes;
mod checks;
mod decoded;
mod elements;
mod ffmpeg;
mod hostile;
mod join;
mod layouts;
mod packets;
mod properties;
