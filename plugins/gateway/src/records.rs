//! What a gateway remembers across restarts. It lies in `data_dir`, since it is secret or obeyed.

use meshdog_core::{Result, files, tracing};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

const SECRET_BYTES: usize = 32;

/// The secret in `data_dir`, which is made if there is none. It blocks.
pub fn secret(data_dir: &Path) -> Result<String> {
    let path = data_dir.join("gateway.key");
    let stored = || fs::read_to_string(&path).ok().filter(|text| text.len() == 2 * SECRET_BYTES);
    if let Some(secret) = stored() {
        return Ok(secret);
    }
    let mut random = [0; SECRET_BYTES];
    getrandom::fill(&mut random).map_err(std::io::Error::other)?;
    let mut secret = hex::encode(random);
    let written = files::replace(&path, |file| {
        // Another process may have had its turn first.
        secret = stored().unwrap_or(secret.clone());
        file.write_all(secret.as_bytes())
    });
    if let Err(error) = written {
        tracing::warn!("[gateway] cannot write {}: {error}. A restart will end the videos that play.", path.display());
    }
    Ok(secret)
}

/// The port that an embedded gateway last served on, and when. Its methods block.
#[derive(Clone)]
pub struct LastPort(PathBuf);

impl LastPort {
    pub fn new(data_dir: &Path) -> Self {
        Self(data_dir.join("gateway.port"))
    }

    pub fn read(&self) -> Option<u16> {
        fs::read_to_string(&self.0).ok()?.trim().parse().ok()
    }

    /// How long ago it was written.
    pub fn age(&self) -> Option<Duration> {
        fs::metadata(&self.0).ok()?.modified().ok()?.elapsed().ok()
    }

    pub fn write(&self, port: u16) {
        if let Err(error) = files::replace(&self.0, |file| write!(file, "{port}")) {
            tracing::debug!("[gateway] cannot write {}: {error}", self.0.display());
        }
    }
}
