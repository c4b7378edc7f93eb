//! Choosing a parser, and giving the fuzzer valid inputs to start from.

/// The parser that `PARSER` names.
pub fn chosen<P>(parsers: impl IntoIterator<Item = P>, name_of: fn(&P) -> &str) -> P {
    let name = std::env::var("PARSER").expect("PARSER names a parser");
    parsers.into_iter().find(|parser| name_of(parser) == name).expect("there is such a parser")
}

pub fn write(name: &str, samples: &[impl AsRef<[u8]>]) {
    let corpus = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(name);
    std::fs::create_dir_all(&corpus).unwrap();
    for (index, sample) in samples.iter().enumerate() {
        std::fs::write(corpus.join(format!("sample-{index}")), sample).unwrap();
    }
}
