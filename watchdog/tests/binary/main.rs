//! The `meshdog` binary from outside, through real sockets, files and processes.
#![cfg(target_os = "linux")]

mod caches;
mod commands;
mod config;
mod endurance;
mod fleet;
mod limits;
mod members;
mod pages;
mod pipe;
mod reload;
mod schema;
mod status;
#[path = "../support/mod.rs"]
mod support;
