//! Fuzzes the parser that `PARSER` names, after writing its samples into `corpus/<PARSER>`.
#![no_main]

#[path = "../watchdog/tests/parsers/checks.rs"]
mod checks;

use std::sync::LazyLock;

static PARSER: LazyLock<checks::Parser> = LazyLock::new(|| {
    let name = std::env::var("PARSER").expect("PARSER names a parser");
    checks::PARSERS.into_iter().find(|parser| parser.name == name).expect("there is such a parser")
});

libfuzzer_sys::fuzz_target!(init: write_samples(), |input: &[u8]| (PARSER.check)(input));

fn write_samples() {
    let corpus = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(PARSER.name);
    std::fs::create_dir_all(&corpus).unwrap();
    for (index, sample) in PARSER.samples.iter().enumerate() {
        std::fs::write(corpus.join(format!("sample-{index}")), sample).unwrap();
    }
}
