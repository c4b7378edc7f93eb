//! The `meshdog` binary from outside, through real sockets, files and processes.
#![cfg(target_os = "linux")]

mod commands;
mod config;
mod endurance;
mod fleet;
mod limits;
mod pages;
mod pipe;
mod reload;
#[path = "../support/mod.rs"]
mod support;
