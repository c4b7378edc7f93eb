//! Telling whether settings have changed, the files that they name included.

use super::Settings;
use figment::value::Value;
use sha2::{Digest as _, Sha256};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// A longer file is told from another by this much of its start, and by its length.
const HASHED_BYTES: u64 = 4 << 20;

/// Which of the files that settings name count as part of them.
#[derive(Clone, Copy, PartialEq)]
pub enum Files {
    /// Only files of secrets, which are read when a plugin is built.
    Secrets,
    /// Any other file too, such as one of cookies, which a plugin may read again by itself.
    All,
}

/// A digest of some settings. It is the same in each process and on each machine. Adding to it reads files.
#[derive(Clone, Default)]
pub struct Digest(Sha256);

impl Digest {
    /// Adds `text`.
    pub fn with(mut self, text: impl AsRef<[u8]>) -> Self {
        self.add(text.as_ref());
        self
    }

    /// Adds what `settings` hold under the dotted `key`, and the `files` and variables that this names.
    pub fn with_key(mut self, settings: &Settings, key: &str, files: Files) -> Self {
        self.add(key.as_bytes());
        let Ok(value) = settings.0.find_value(key) else { return self };
        self.add(&serde_json::to_vec(&value).unwrap_or_default());
        for (name, text) in strings(key, &value) {
            if name == "env" {
                self.add(std::env::var_os(text.as_str().unwrap_or_default()).unwrap_or_default().as_encoded_bytes());
            } else if files == Files::All || name == "file" {
                self.add(&settings.path_in(text).and_then(|path| contents(&path)).unwrap_or_default());
            }
        }
        self
    }

    /// The digest.
    pub fn finish(self) -> u64 {
        self.0.finalize()[..8].iter().fold(0, |id, &byte| id << 8 | u64::from(byte))
    }

    fn add(&mut self, bytes: &[u8]) {
        self.0.update((bytes.len() as u64).to_le_bytes());
        self.0.update(bytes);
    }
}

impl Settings {
    /// The files that these settings name: each that exists, and each that must.
    pub fn named_files(&self) -> Vec<PathBuf> {
        let Ok(all) = self.0.extract::<Value>() else { return Vec::new() };
        let named = strings("", &all).into_iter().filter_map(|(name, text)| Some((name, self.path_in(text)?)));
        named.filter(|(name, path)| name.ends_with("file") || path.is_file()).map(|(_, path)| path).collect()
    }

    /// The files of secrets under the dotted `key`, whether or not they exist.
    pub fn secret_files(&self, key: &str) -> Vec<PathBuf> {
        let Ok(value) = self.0.find_value(key) else { return Vec::new() };
        strings(key, &value)
            .into_iter()
            .filter(|&(name, _)| name == "file")
            .flat_map(|(_, it)| self.path_in(it))
            .collect()
    }

    /// The variables that secrets are taken from.
    pub(super) fn secret_variables(&self) -> Vec<String> {
        let Ok(all) = self.0.extract::<Value>() else { return Vec::new() };
        let named = strings("", &all).into_iter().filter(|&(name, _)| name == "env");
        named.filter_map(|(_, text)| text.as_str().map(String::from)).collect()
    }

    /// The path that `text` would be, if it is one.
    fn path_in(&self, text: &Value) -> Option<PathBuf> {
        let written = Path::new(text.as_str()?);
        if let Ok(rest) = written.strip_prefix("~") {
            return Some(std::env::home_dir()?.join(rest));
        }
        let source = self.0.get_metadata(text.tag()).and_then(|origin| origin.source.as_ref()?.file_path()?.parent());
        std::path::absolute(source.unwrap_or("".as_ref()).join(written)).ok()
    }
}

/// Each string within `value`, with the name of the nearest key.
fn strings<'a>(key: &'a str, value: &'a Value) -> Vec<(&'a str, &'a Value)> {
    match value {
        Value::String(..) => vec![(key, value)],
        Value::Array(_, items) => items.iter().flat_map(|item| strings(key, item)).collect(),
        Value::Dict(_, table) => table.iter().flat_map(|(key, item)| strings(key, item)).collect(),
        _ => Vec::new(),
    }
}

fn contents(path: &Path) -> Option<Vec<u8>> {
    let length = path.metadata().ok().filter(std::fs::Metadata::is_file)?.len();
    let mut bytes = length.to_le_bytes().to_vec();
    File::open(path).ok()?.take(HASHED_BYTES).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}
