//! Names from scripts, where the framework wants ones that last for ever.

use anyhow::{Result, ensure};
use meshdog_core::lock;
use std::collections::BTreeMap;
use std::sync::Mutex;

const MAX_NAMES: usize = 4096;
const MAX_BYTES: usize = 128;

/// Each name is leaked once, however often its script is loaded.
pub struct Names(Mutex<BTreeMap<&'static str, &'static [&'static str; 1]>>);

impl Names {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub fn keep(&self, name: &str) -> Result<&'static str> {
        self.keep_as_list(name).map(|&[name]| name)
    }

    pub fn keep_as_list(&self, name: &str) -> Result<&'static [&'static str; 1]> {
        let mut kept = lock(&self.0);
        if let Some(known) = kept.get(name) {
            return Ok(known);
        }
        ensure!(name.len() <= MAX_BYTES, "a name is over {MAX_BYTES} bytes");
        ensure!(kept.len() < MAX_NAMES, "scripts have used {MAX_NAMES} different names since the process began");
        let name = &*String::from(name).leak();
        Ok(kept.entry(name).or_insert(Box::leak(Box::new([name]))))
    }
}
