//! Fuzzes the parser that `PARSER` names, after writing its samples into `corpus/<PARSER>`.
#![no_main]

#[path = "../watchdog/tests/parsers/checks.rs"]
mod checks;
mod start;

use std::sync::LazyLock;

static PARSER: LazyLock<checks::Parser> = LazyLock::new(|| start::chosen(checks::PARSERS, |parser| parser.name));

libfuzzer_sys::fuzz_target!(init: start::write(PARSER.name, PARSER.samples), |input: &[u8]| (PARSER.check)(input));
