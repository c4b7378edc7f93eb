//! The crate reads one way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// The code of a module and those within it, without comments.
fn code_in(path: &Path) -> String {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().map(|entry| code_in(&entry.unwrap().path())).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    text.lines().filter(|line| !line.trim_start().starts_with("//")).flat_map(|line| [line, "\n"]).collect()
}

/// What each module at the root names after `crate::`.
fn imports() -> BTreeMap<String, BTreeSet<String>> {
    let paths = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap().map(|entry| entry.unwrap().path());
    let module = |path: &Path| {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let code = code_in(path);
        let named =
            code.split("crate::").skip(1).map(|rest| rest.split(|c: char| c != '_' && !c.is_alphabetic()).next());
        (name.clone(), named.flatten().filter(|&other| other != name).map(String::from).collect())
    };
    paths.map(|path| module(&path)).filter(|(name, _)| !["lib", "testkit"].contains(&name.as_str())).collect()
}

#[test]
fn no_module_imports_video_or_goes_through_the_root() {
    let modules = imports();
    for (name, imported) in &modules {
        assert!(!imported.contains("video"), "{name} imports video");
        assert!(imported.iter().all(|other| modules.contains_key(other)), "{name} imports {imported:?}");
    }
}

#[test]
fn modules_form_no_cycle() {
    let mut left = imports();
    while let Some(leaf) = left.keys().find(|&name| left[name].iter().all(|other| !left.contains_key(other))).cloned() {
        left.remove(&leaf);
    }
    assert!(left.is_empty(), "there is a cycle among {left:#?}");
}
