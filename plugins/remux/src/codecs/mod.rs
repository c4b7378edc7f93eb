//! The little that must be known of each codec to move its samples between containers.

pub mod aac;
pub mod h264;
pub mod opus;
