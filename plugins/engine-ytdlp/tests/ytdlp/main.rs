//! The engine with real yt-dlp, against sites on loopback.
#![cfg(unix)]

mod addresses;
mod caching;
mod configs;
mod formats;
mod headers;
mod json;
mod managed;
mod options;
mod pages;
mod publisher;
mod rig;
mod sessions;
mod solver;
mod tracks;
mod waiting;
mod workers;
