use crate::formats;
use crate::memory::{Entry, MemoryCache};
use meshdog_core::anyhow::Context;
use meshdog_core::{Cache, CacheSpec, Contents, Result, Store, Usage, async_trait, blocking, files, lock};
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};
use tracing::warn;

/// The first change is saved at once, and later ones no more often than this.
const SAVE_INTERVAL: Duration = Duration::from_secs(2);

/// A [`MemoryCache`] that is read from a file at the start and saved to it in the background.
pub struct FileCache(Arc<Saved>);

struct Saved {
    memory: MemoryCache,
    contents: Contents,
    path: PathBuf,
    max_file_bytes: u64,
    is_dirty: AtomicBool,
    has_saver: AtomicBool,
    /// Held while saving. It is true once a failure has been reported.
    saving: Mutex<bool>,
}

impl FileCache {
    /// Reads the file, which blocks. A file that is missing or damaged gives an empty cache.
    pub fn open(spec: CacheSpec, max_bytes: usize) -> Self {
        let saved = Saved {
            memory: MemoryCache::new(max_bytes),
            contents: spec.contents,
            path: spec.state_dir.join(formats::file_name(spec.contents)),
            // Room for JSON's escapes.
            max_file_bytes: 6 * max_bytes as u64,
            is_dirty: false.into(),
            has_saver: false.into(),
            saving: Mutex::default(),
        };
        match saved.read_file().and_then(|file| formats::parse(saved.contents, &file)) {
            Ok(entries) => entries.into_iter().for_each(|entry| saved.memory.insert(entry)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => {
                warn!("cannot read {} ({error}); starting without it", saved.path.display());
                // What the system refuses to read it will refuse to write, and one warning says both.
                *lock(&saved.saving) = error.raw_os_error().is_some();
            }
        }
        Self(saved.into())
    }

    fn changed(&self) {
        self.0.is_dirty.store(true, SeqCst);
        if !self.0.has_saver.swap(true, SeqCst) {
            tokio::spawn(self.0.clone().keep_saving());
        }
    }
}

impl Saved {
    fn read_file(&self) -> io::Result<Vec<u8>> {
        let mut file = Vec::new();
        File::open(&self.path)?.take(self.max_file_bytes).read_to_end(&mut file)?;
        Ok(file)
    }

    async fn keep_saving(self: Arc<Self>) {
        loop {
            self.clone().save().await;
            tokio::time::sleep(SAVE_INTERVAL).await;
            // A change that comes after this store starts a saver of its own.
            self.has_saver.store(false, SeqCst);
            if !self.is_dirty.load(SeqCst) || self.has_saver.swap(true, SeqCst) {
                return;
            }
        }
    }

    async fn save(self: Arc<Self>) {
        tokio::task::spawn_blocking(move || self.save_if_dirty()).await.ok();
    }

    fn save_if_dirty(&self) {
        let mut has_warned = lock(&self.saving);
        if !self.is_dirty.swap(false, SeqCst) {
            return;
        }
        let old = || self.read_file().unwrap_or_default();
        if let Err(error) =
            files::replace(&self.path, |out| formats::write(self.contents, self.memory.entries(), old, out))
            && !std::mem::replace(&mut *has_warned, true)
        {
            warn!("cannot save {} ({error}); it is kept in memory only", self.path.display());
        }
    }
}

#[async_trait]
impl Cache for FileCache {
    async fn get(&self, key: &str) -> Option<Arc<str>> {
        self.0.memory.read(key)
    }

    async fn put(&self, key: &str, value: Arc<str>, expires: SystemTime) {
        self.0.memory.insert(Entry { key: key.into(), value, expires });
        self.changed();
    }

    async fn remove(&self, key: &str) {
        if self.0.memory.forget(key) {
            self.changed();
        }
    }

    async fn flush(&self) {
        self.0.clone().save().await;
    }

    fn store(&self) -> Option<&dyn Store> {
        Some(self)
    }
}

#[async_trait]
impl Store for FileCache {
    async fn usage(&self) -> Result<Usage> {
        Ok(Usage { place: self.0.path.display().to_string(), ..self.0.memory.usage().await? })
    }

    async fn clear(&self) -> Result<()> {
        self.0.memory.clear().await?;
        let saved = self.0.clone();
        blocking(move || {
            let _saving = lock(&saved.saving);
            files::remove(&saved.path).with_context(|| format!("cannot remove {}", saved.path.display()))
        })
        .await
    }
}
