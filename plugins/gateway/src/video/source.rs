//! What every kind of track is read with.

use crate::cache::Chunks;
use crate::cache::blob::Blob;
use crate::cache::key::Key;
use crate::fault::Result;
use crate::resources::Resources;
use crate::site::Site;
use bytes::Bytes;
use meshdog_remux::Samples;
use std::sync::Arc;

/// One track at its site.
#[derive(Clone)]
pub struct Source {
    pub site: Arc<Site>,
    /// What its bytes are cached under. Opening the track adds a sample of them, which no other video shares.
    pub key: Key,
    pub resources: Arc<Resources>,
}

impl Source {
    /// The part of the track that is cached under `key`. See [`Cache::get`](crate::cache::Cache::get).
    pub async fn cached(&self, key: Key, download: impl Fn() -> Chunks + Send + Sync + 'static) -> Result<Blob> {
        self.resources.cache.get(key, self.site.visit, download).await
    }
}

/// An AES-128 key, with the initialisation vector for one segment.
#[derive(Clone, Copy)]
pub struct Cipher {
    pub key: [u8; 16],
    pub iv: [u8; 16],
}

impl Cipher {
    pub fn decrypt(cipher: Option<Self>, bytes: Bytes) -> Result<Bytes> {
        match cipher {
            Some(Self { key, iv }) => Ok(meshdog_remux::decrypt(bytes.into(), &key, &iv)?.into()),
            None => Ok(bytes),
        }
    }
}

type Demux = dyn Fn(Bytes) -> Result<Samples, meshdog_remux::Error> + Send + Sync;

/// A segment or fragment that has been downloaded, with all that reading it needs.
pub struct Fetched {
    pub blob: Blob,
    pub cipher: Option<Cipher>,
    pub demux: Box<Demux>,
}

impl Fetched {
    pub async fn bytes(&self) -> Result<Bytes> {
        Cipher::decrypt(self.cipher, self.blob.read_all().await?)
    }

    pub async fn samples(&self) -> Result<Samples> {
        Ok((self.demux)(self.bytes().await?)?)
    }
}
