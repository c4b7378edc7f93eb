//! The engine `ytdlp`: a pool of warm yt-dlp processes, and a yt-dlp of meshdog's own where there is none.

mod commands;
mod engine;
mod folder;
mod greeting;
mod launcher;
mod managed;
mod memo;
mod options;
mod outcome;
mod plugin;
mod pool;
mod preferences;
mod process;
mod program;
mod provisioner;
mod reply;
mod report;
mod request;
mod solver;
mod worker;

pub use commands::{ensure_installed, inspect};
pub use engine::Ytdlp;
pub use options::{Config, Installer, Options};
pub use pool::host::Host;
pub use preferences::{Preferences, VideoCodec};
pub use report::Report;

use meshdog_core::Registry;

/// Adds the engine `ytdlp`.
pub fn register(registry: &mut Registry) {
    registry.engine("ytdlp", "Resolves pages with warm yt-dlp workers", |options, context| {
        Ytdlp::with_host(options, &context.data_dir, context.policy().into(), Host::of(context))
    });
    registry.doctor("ytdlp", commands::doctor);
    registry.installer("ytdlp", commands::install);
}
