//! What VRChat's log says of the videos that it loads.

pub(crate) mod line;
pub(crate) mod loads;
pub(crate) mod tail;

pub use line::Line;
pub use loads::{LoadOutcome, LoadReport, LoadTracker};
