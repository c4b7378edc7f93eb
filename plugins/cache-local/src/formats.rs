//! What the cache files look like.

use crate::memory::Entry;
use meshdog_core::Contents;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

const VERSION: u32 = 1;

/// The file that existing clients share. It has no place for an expiry, and a node says when a welcome is stale.
#[derive(Default, Serialize, Deserialize)]
struct Welcomes {
    nodes: BTreeMap<Arc<str>, Box<RawValue>>,
}

/// Each entry is its key, its expiry in Unix milliseconds, and its value.
#[derive(Serialize, Deserialize)]
struct Resolves {
    version: u32,
    entries: Vec<(Arc<str>, u64, Arc<str>)>,
}

pub fn file_name(contents: Contents) -> &'static str {
    match contents {
        Contents::Welcomes => "v3_welcome_cache.json",
        Contents::Resolves => "meshdog_resolves.json",
        Contents::NodeResolves => "meshdog_node_resolves.json",
    }
}

pub fn parse(contents: Contents, file: &[u8]) -> io::Result<Vec<Entry>> {
    if contents == Contents::Welcomes {
        let expires = SystemTime::now() + Duration::from_hours(24 * 365);
        let nodes = from_json::<Welcomes>(file)?.nodes.into_iter();
        return Ok(nodes.map(|(key, welcome)| Entry { key, value: welcome.get().into(), expires }).collect());
    }
    let Resolves { version: VERSION, entries } = from_json(file)? else {
        return Err(io::Error::other("a newer meshdog wrote it"));
    };
    let entry = |(key, expires, value)| {
        Some(Entry { key, value, expires: UNIX_EPOCH.checked_add(Duration::from_millis(expires))? })
    };
    Ok(entries.into_iter().filter_map(entry).collect())
}

/// `old` gives the file as it stands, whose welcomes from other programs are kept.
pub fn write(
    contents: Contents,
    entries: Vec<Entry>,
    old: impl FnOnce() -> Vec<u8>,
    out: &mut dyn Write,
) -> io::Result<()> {
    if contents == Contents::Welcomes {
        let mut welcomes = from_json::<Welcomes>(&old()).unwrap_or_default();
        let ours = entries.into_iter().filter_map(|entry| Some((entry.key, serde_json::from_str(&entry.value).ok()?)));
        welcomes.nodes.extend(ours);
        return Ok(serde_json::to_writer(out, &welcomes)?);
    }
    let unix = |time: SystemTime| time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
    let entries = entries.into_iter().map(|entry| (entry.key, unix(entry.expires), entry.value)).collect();
    Ok(serde_json::to_writer(out, &Resolves { version: VERSION, entries })?)
}

/// .NET and Notepad may write a byte order mark.
fn from_json<'a, T: Deserialize<'a>>(file: &'a [u8]) -> serde_json::Result<T> {
    serde_json::from_slice(file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file))
}
