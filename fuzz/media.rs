//! Fuzzes the reader of media that `PARSER` names, after writing its samples into `corpus/<PARSER>`.
#![no_main]
#![allow(dead_code, reason = "the modules serve the seeded tests too")]

#[path = "../plugins/remux/tests/remux/boxes.rs"]
mod boxes;
#[path = "../plugins/remux/tests/remux/checks.rs"]
mod checks;
#[path = "../plugins/remux/tests/remux/elements.rs"]
mod elements;
#[path = "../plugins/remux/tests/remux/join.rs"]
mod join;
#[path = "../plugins/remux/tests/remux/packets.rs"]
mod packets;
mod start;

use std::sync::LazyLock;

static PARSER: LazyLock<checks::Parser> = LazyLock::new(|| start::chosen(checks::PARSERS, |parser| parser.name));

libfuzzer_sys::fuzz_target!(init: start::write(PARSER.name, &(PARSER.samples)()), |input: &[u8]| (PARSER.check)(input));
