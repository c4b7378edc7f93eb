//! The engine with real yt-dlp, against sites on loopback.
#![cfg(unix)]

mod addresses;
mod formats;
mod managed;
mod options;
mod pages;
mod rig;
mod workers;
