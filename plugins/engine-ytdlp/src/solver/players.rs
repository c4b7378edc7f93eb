//! The latest prepared player scripts, on disk, so that they outlast the runtime and meshdog itself.

use crate::solver::runtime::Prepared;
use meshdog_core::anyhow::ensure;
use meshdog_core::{Result, blocking};
use std::cmp::Reverse;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// YouTube has a few in use at a time: one for each kind of client, and some on trial.
const MAX_PLAYERS: usize = 3;

/// A folder with a file for each script, named by its key. Several processes may share it.
pub struct Players(pub PathBuf);

impl Players {
    pub async fn read(&self, key: &str) -> Option<Prepared> {
        read(self.path(key).ok()?).await
    }

    pub async fn read_newest(&self) -> Option<Prepared> {
        let folder = self.0.clone();
        read(blocking(move || Ok(newest_first(&folder).next())).await.ok()??).await
    }

    /// Adds `player`, in place of the oldest if there is no room.
    pub async fn write(&self, player: &Prepared) -> Result<()> {
        let path = self.path(&player.player)?;
        let folder = self.0.clone();
        let json = serde_json::to_vec(player)?;
        blocking(move || {
            fs::create_dir_all(&folder)?;
            let mut file = NamedTempFile::new_in(&folder)?;
            file.write_all(&json)?;
            file.persist(path)?;
            Ok(newest_first(&folder).skip(MAX_PLAYERS).try_for_each(fs::remove_file)?)
        })
        .await
    }

    pub async fn remove(&self, key: &str) {
        if let Ok(path) = self.path(key) {
            let _ = tokio::fs::remove_file(path).await;
        }
    }

    /// The size of each.
    pub async fn sizes(&self) -> Result<Vec<u64>> {
        let folder = self.0.clone();
        blocking(move || Ok(newest_first(&folder).flat_map(fs::metadata).map(|file| file.len()).collect())).await
    }

    pub async fn clear(&self) -> Result<()> {
        let folder = self.0.clone();
        blocking(move || Ok(newest_first(&folder).try_for_each(fs::remove_file)?)).await
    }

    fn path(&self, key: &str) -> Result<PathBuf> {
        ensure!(key.bytes().all(|it| it.is_ascii_hexdigit()), "a script's key is not hexadecimal");
        Ok(self.0.join(format!("{key}.json")))
    }
}

async fn read(path: PathBuf) -> Option<Prepared> {
    blocking(move || Ok(serde_json::from_slice(&fs::read(path)?)?)).await.ok()
}

fn newest_first(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let mut files: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().collect();
    files.sort_by_cached_key(|file| Reverse(file.metadata().and_then(|it| it.modified()).ok()));
    files.into_iter().map(|file| file.path())
}
