//! The id by which nodes know this watchdog.

use meshdog_core::{Result, files};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use tokio_util::task::TaskTracker;
use tracing::warn;

pub struct Identity {
    pub client_id: String,
    /// Where to write it, if it is new.
    unsaved: Option<PathBuf>,
}

impl Identity {
    /// The id in `client_id.txt`, or a new one if that holds none.
    pub fn load(state_dir: &Path) -> Result<Self> {
        let path = state_dir.join("client_id.txt");
        let text = File::open(&path).and_then(|file| std::io::read_to_string(file.take(128))).unwrap_or_default();
        let stored = text.trim_start_matches('\u{feff}').trim();
        if stored.len() == 32 && hex::decode(stored).is_ok() {
            return Ok(Self { client_id: stored.into(), unsaved: None });
        }
        Ok(Self { client_id: random_hex::<16>()?, unsaved: Some(path) })
    }

    /// Writes a new id, in the background.
    pub fn save(self, tasks: &TaskTracker) {
        let Some(path) = self.unsaved else { return };
        tasks.spawn_blocking(move || {
            if let Err(error) = files::replace(&path, |file| file.write_all(self.client_id.as_bytes())) {
                warn!("cannot save {} ({error}); this id lasts until the watchdog stops", path.display());
            }
        });
    }
}

/// `BYTES` bytes that nobody can guess, in hex.
pub fn random_hex<const BYTES: usize>() -> Result<String> {
    let mut random = [0; BYTES];
    getrandom::fill(&mut random).map_err(|error| anyhow::anyhow!("the system gives no random bytes: {error}"))?;
    Ok(hex::encode(random))
}
