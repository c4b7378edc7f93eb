//! The engine with real yt-dlp, against sites on loopback.
#![cfg(unix)]

mod addresses;
mod formats;
mod managed;
mod options;
mod pages;
mod publisher;
mod rig;
mod solver;
mod waiting;
mod workers;
