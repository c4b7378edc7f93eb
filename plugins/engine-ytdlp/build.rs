//! Lists the worker's Python files, which the crate embeds.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=worker");
    let mut entries = Vec::new();
    for file in fs::read_dir("worker")? {
        let name = file?.file_name().to_string_lossy().into_owned();
        if name.ends_with(".py") {
            let path = format!(r#"concat!(env!("CARGO_MANIFEST_DIR"), "/worker/", {name:?})"#);
            entries.push(format!("({name:?}, include_str!({path}))"));
        }
    }
    entries.sort();
    let out = env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?;
    fs::write(Path::new(&out).join("sources.rs"), format!("&[{}]", entries.join(", ")))
}
