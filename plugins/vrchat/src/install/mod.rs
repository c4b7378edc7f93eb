//! Putting the wrapper in place of a game's yt-dlp, and taking it out. Everything here blocks.

pub(crate) mod busy;
pub(crate) mod find;
mod installation;
pub(crate) mod kept;
pub(crate) mod program;
pub(crate) mod record;
mod staged;
mod steam;
pub(crate) mod tools;
pub(crate) mod wrapper;

pub use find::{NOT_FOUND, find};
pub use kept::KeptPrograms;
pub use program::Program;
pub use record::{Installs, Undone};
pub use tools::{Game, Tools};
pub use wrapper::choose_wrapper;
