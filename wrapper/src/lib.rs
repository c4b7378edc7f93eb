//! The stand-in for yt-dlp that asks a meshdog watchdog.

pub mod paths;
