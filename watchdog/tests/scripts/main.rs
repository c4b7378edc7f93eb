//! Scripts, and the parts of the framework that they use, mostly through the `meshdog` binary.
#![cfg(all(target_os = "linux", feature = "script"))]

mod codecs;
mod examples;
mod hooks;
mod limits;
mod panics;
mod progress;
mod reload;
mod rig;
#[path = "../support/mod.rs"]
mod support;
