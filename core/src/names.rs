//! Names that are read from files, where the framework wants ones that last for ever.

use crate::sync::lock;
use anyhow::{Result, ensure};
use std::collections::BTreeMap;
use std::sync::Mutex;

const MAX_NAMES: usize = 4096;
const MAX_BYTES: usize = 128;

/// Each name is leaked once, however often its file is loaded.
#[derive(Default)]
pub struct Names(Mutex<BTreeMap<&'static str, &'static [&'static str; 1]>>);

impl Names {
    /// None yet.
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// `name`, unless it is too long or there are too many.
    pub fn keep(&self, name: &str) -> Result<&'static str> {
        self.keep_as_list(name).map(|&[name]| name)
    }

    /// Like [`keep`](Self::keep), as a list of one.
    pub fn keep_as_list(&self, name: &str) -> Result<&'static [&'static str; 1]> {
        let mut kept = lock(&self.0);
        if let Some(known) = kept.get(name) {
            return Ok(known);
        }
        ensure!(name.len() <= MAX_BYTES, "a name is over {MAX_BYTES} bytes");
        ensure!(kept.len() < MAX_NAMES, "{MAX_NAMES} different names have been used since the process began");
        let name = &*String::from(name).leak();
        Ok(kept.entry(name).or_insert(Box::leak(Box::new([name]))))
    }
}
