//! The tools for experiments with the protocol: recordings, faults, `tcp://` and the test kit.

#[cfg(target_os = "linux")]
mod commands;
mod faults;
mod kit;
mod manual;
#[cfg(target_os = "linux")]
mod recording;
#[cfg(target_os = "linux")]
#[path = "../support/mod.rs"]
mod support;
#[cfg(target_os = "linux")]
mod tcp;
#[cfg(windows)]
mod windows;
